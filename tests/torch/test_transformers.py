"""Models of the transformers package. These run in `make test-full` alone."""

import copy

import pytest
import torch
from eager import FULL, compiled, graph_count

if not FULL:
    pytest.skip("only with FRIT_TEST_FULL=1", allow_module_level=True)

import transformers

import frit

TEXT = """A compiler reads a program and writes another that means the same. A tensor compiler reads
sums and products of whole arrays, and writes the loops that a patient person would have written:
loops that keep their numbers in registers, walk through memory in order, and never store what they
can compute again more cheaply. It has to be right first, since nobody reads what it writes."""


def small_llama():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "vocab_size": 64}
    config = transformers.LlamaConfig(num_attention_heads=4, num_key_value_heads=2, **sizes)
    return transformers.LlamaForCausalLM(config)


def padded(rows):
    tokens = torch.nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], batch_first=True)
    mask = tokens > 0
    return {"input_ids": tokens, "attention_mask": mask.long(), "labels": tokens.where(mask, -100)}


class Counting(transformers.TrainerCallback):
    def __init__(self):
        self.graphs = []

    def on_step_end(self, *_, **__):
        self.graphs.append(graph_count())


def train(model, rows, folder, *callbacks):
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=2,
        num_train_epochs=1,
        learning_rate=1e-2,
        gradient_checkpointing=True,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(model, arguments, padded, rows, callbacks=list(callbacks))
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_a_llama_trains_under_the_trainer_at_varying_lengths(tmp_path):
    rows = [{"input_ids": torch.randint(1, 64, (length,))} for length in range(5, 21)]
    eager = small_llama()
    model, before = copy.deepcopy(eager), graph_count()
    model.compile(backend="frit", options={"fallback": False})
    losses = train(model, rows, tmp_path, counting := Counting())
    assert losses == pytest.approx(train(eager, rows, tmp_path), abs=1e-3)
    assert before < counting.graphs[2] == counting.graphs[-1]
    assert list(model.state_dict()) == list(eager.state_dict())


def test_a_llama_generates_with_few_compiles():
    eager = small_llama().eval()
    model, before = copy.deepcopy(eager), graph_count()
    model.compile(backend="frit", options={"fallback": False})
    for length in 4, 7, 11:
        prompt, how = torch.randint(3, 64, (1, length)), {"do_sample": False, "max_new_tokens": 12}
        assert torch.equal(model.generate(prompt, **how), eager.generate(prompt, **how))
    assert 0 < graph_count() - before <= 4


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_jitted_llama_trains_and_generates(tmp_path):
    rows = [{"input_ids": torch.randint(1, 64, (length,))} for length in range(5, 21)]
    eager = small_llama()
    model = frit.jit(copy.deepcopy(eager))
    assert train(model, rows, tmp_path) == pytest.approx(train(eager, rows, tmp_path), abs=1e-3)
    assert 0 < len(model.traces) <= 3
    model = frit.jit(copy.deepcopy(eager).eval())
    for length in 4, 7, 11:
        prompt, how = torch.randint(3, 64, (1, length)), {"do_sample": False, "max_new_tokens": 12}
        assert torch.equal(model.generate(prompt, **how), eager.eval().generate(prompt, **how))
    assert 0 < len(model.traces) <= 5


def test_a_jitted_llama_gives_each_hidden_state_once():
    eager, tokens = small_llama().eval(), torch.tensor([[1, 2, 3]])
    model, how = frit.jit(copy.deepcopy(eager)), {"output_hidden_states": True, "use_cache": False}
    with pytest.warns(RuntimeWarning, match="registers a hook"):
        first = model(tokens, **how)
    for got in first, model(tokens, **how):
        torch.testing.assert_close(got.hidden_states, eager(tokens, **how).hidden_states)
    assert model.traces


def test_distilgpt2_fine_tunes_with_the_losses_of_eager():
    name = "distilbert/distilgpt2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids

    def losses(prepare):
        model = transformers.AutoModelForCausalLM.from_pretrained(name)  # with dropout off
        optimizer, forward = torch.optim.SGD(model.parameters(), lr=1e-3), prepare(model)
        for step in range(20):
            batch = tokens[:, 2 * step : 2 * step + 16].clone()
            optimizer.zero_grad()
            loss = forward(batch, labels=batch, use_cache=False).loss
            loss.backward()
            optimizer.step()
            yield loss.item()

    wanted = list(losses(lambda model: model))
    got = list(losses(lambda model: compiled(model, fullgraph=False)))
    assert got == pytest.approx(wanted, abs=1e-3)
    jitted = []
    got = list(losses(lambda model: jitted.append(frit.jit(model)) or jitted[0]))
    assert got == pytest.approx(wanted, abs=1e-3)
    assert jitted[0].explain() == "version 0 was compiled because it was the first call"
