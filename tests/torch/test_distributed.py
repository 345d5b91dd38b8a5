"""Two processes on loopback, each with half of a batch, train as one does with all of it."""

import os
from datetime import timedelta

import torch
from eager import compiled, graph_count
from torch import distributed, multiprocessing, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

STEPS = 3


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(512, 512)

    def forward(self, x):
        return x + self.linear(x).tanh()


def new_model():
    torch.manual_seed(0)
    return nn.Sequential(Block(), Block())


def train(model, rows):
    optimizer = torch.optim.SGD(model.parameters(), lr=3, momentum=0.5)
    for batch in torch.randn(STEPS, 6, 512, generator=torch.Generator().manual_seed(1)):
        optimizer.zero_grad()
        model(batch[rows]).sin().mean().backward()
        optimizer.step()
    return [parameter.detach() for parameter in model.parameters()]


def replicated():
    """Each layer fills a bucket, so Dynamo cuts the graph between them."""
    model = nn.parallel.DistributedDataParallel(new_model(), bucket_cap_mb=1)
    return compiled(model, fullgraph=False)


def sharded():
    model, mesh = new_model(), init_device_mesh("cpu", (2,))
    for module in *model, model:
        fully_shard(module, mesh=mesh)
    return compiled(model, fullgraph=False)


def work(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    meeting = distributed.FileStore(str(folder / "meeting"), 2)
    distributed.init_process_group(
        "gloo", store=meeting, rank=rank, world_size=2, timeout=timedelta(minutes=2)
    )
    trained = {}
    for wrap in replicated, sharded:
        before = graph_count()
        parameters = train(wrap(), slice(3 * rank, 3 * rank + 3))
        assert graph_count() > before
        trained[wrap.__name__] = [x.full_tensor() if wrap is sharded else x for x in parameters]
    torch.save(trained, folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_a_compiled_model_trains_under_ddp_and_fsdp(tmp_path):
    multiprocessing.spawn(work, (tmp_path,), nprocs=2)
    wanted = train(new_model(), slice(None))
    for rank in range(2):
        trained = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(trained, {"replicated": wanted, "sharded": wanted})
