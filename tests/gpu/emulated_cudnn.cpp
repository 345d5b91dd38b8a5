/* In the place of cuDNN: it does a graph one operation at a time. It ranks first an engine that is
 * not deterministic, whose results are all wrong; then one with tensor cores; then a plain one. */
#include <algorithm>

#include "device/cudnn_api.h"
#include "emulated_library.h"

enum { BAD_PARAM = 2000, NOT_SUPPORTED = 3000, ROOM = 1 << 20 };
enum engine { ERRATIC, TENSOR_CORES, PLAIN, ENGINES };

#define ATTRIBUTE(name) FRIT_CUDNN_ATTR_##name

namespace {

using integers = std::vector<int64_t>;

/* It keeps copies of the descriptors that it is given. */
struct descriptor {
    int kind;
    std::map<int, integers> numbers = {};
    std::map<int, std::vector<descriptor>> parts = {};
    std::map<int, double> reals = {};
    int engine = 0;
    bool is_final = false;

    int64_t number(int attribute) const {
        return numbers.at(attribute).at(0);
    }

    const descriptor &part(int attribute) const {
        return parts.at(attribute).at(0);
    }
};

void for_each_place(const integers &shape, const std::function<void(const integers &)> &visit) {
    for (integers at(shape.size()); at[0] < shape[0];) {
        visit(at);
        for (int axis = (int)at.size() - 1; ++at[axis] == shape[axis] && axis; axis--) at[axis] = 0;
    }
}

struct tensor {
    integers shape, strides;
    format type;
    void *data;

    /* An extent of 1 is broadcast. */
    int64_t offset(const integers &at) const {
        int64_t sum = 0;
        for (size_t axis = 0; axis < at.size(); axis++)
            sum += shape[axis] > 1 ? at[axis] * strides[axis] : 0;
        return sum;
    }

    double operator()(const integers &at) const {
        return load(type, data, offset(at));
    }

    void fill(const std::function<double(const integers &)> &element) const {
        for_each_place(shape,
                       [&](const integers &at) { store(type, data, offset(at), element(at)); });
    }
};

struct execution {
    int engine;
    std::map<int64_t, void *> addresses;
    std::map<int64_t, std::vector<double>> on_chip = {};

    tensor find(const descriptor &operation, int attribute) {
        const descriptor &d = operation.part(attribute);
        int64_t number = d.number(ATTRIBUTE(TENSOR_UNIQUE_ID)),
                type = d.number(ATTRIBUTE(TENSOR_DATA_TYPE));
        tensor found = {d.numbers.at(ATTRIBUTE(TENSOR_DIMENSIONS)),
                        d.numbers.at(ATTRIBUTE(TENSOR_STRIDES)),
                        type == FRIT_CUDNN_DATA_HALF       ? HALF
                        : type == FRIT_CUDNN_DATA_BFLOAT16 ? BRAIN
                        : type == FRIT_CUDNN_DATA_DOUBLE   ? DOUBLE
                                                           : SINGLE,
                        nullptr};
        if (d.number(ATTRIBUTE(TENSOR_IS_VIRTUAL))) {
            on_chip[number].resize(found.shape[0] * found.strides[0]);
            found.data = on_chip[number].data();
        } else {
            void *address = addresses.at(number);
            found.data = d.number(ATTRIBUTE(TENSOR_IS_BY_VALUE)) ? address : on_host(address);
        }
        return found;
    }

    double times(const tensor &x, int64_t i, const tensor &y, int64_t j) const {
        double a = load(x.type, x.data, i), b = load(y.type, y.data, j);
        if (engine == ERRATIC) return 1;
        return engine == TENSOR_CORES && x.type == SINGLE ? as_tf32(a) * as_tf32(b) : a * b;
    }

    void convolve(const descriptor &op) {
        tensor x = find(op, ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_X)),
               w = find(op, ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_W));
        const auto &how = op.part(ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_CONV_DESC)).numbers;
        const integers &steps = how.at(ATTRIBUTE(CONVOLUTION_FILTER_STRIDES)),
                       &gaps = how.at(ATTRIBUTE(CONVOLUTION_DILATIONS)),
                       &low = how.at(ATTRIBUTE(CONVOLUTION_PRE_PADDINGS));
        integers window(w.shape.begin() + 2, w.shape.end());
        find(op, ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_Y)).fill([&](const integers &at) {
            double sum = 0;
            for_each_place(window, [&](const integers &tap) {
                int64_t i = at[0] * x.strides[0], j = at[1] * w.strides[0];
                for (size_t a = 0; a < tap.size(); a++) {
                    int64_t place = at[2 + a] * steps[a] + tap[a] * gaps[a] - low[a];
                    if (place < 0 || place >= x.shape[2 + a]) return;
                    i += place * x.strides[2 + a], j += tap[a] * w.strides[2 + a];
                }
                for (int64_t c = 0; c < x.shape[1]; c++)
                    sum += times(x, i + c * x.strides[1], w, j + c * w.strides[1]);
            });
            return op.reals.at(ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_ALPHA)) * sum;
        });
    }

    void multiply(const descriptor &op) {
        tensor a = find(op, ATTRIBUTE(OPERATION_MATMUL_ADESC)),
               b = find(op, ATTRIBUTE(OPERATION_MATMUL_BDESC));
        find(op, ATTRIBUTE(OPERATION_MATMUL_CDESC)).fill([&](const integers &at) {
            int64_t i = a.offset({at[0], at[1], at[2], 0}), j = b.offset({at[0], at[1], 0, at[3]});
            double sum = 0;
            for (int64_t k = 0; k < a.shape[3]; k++)
                sum += times(a, i + k * a.strides[3], b, j + k * b.strides[2]);
            return sum;
        });
    }

    void apply(const descriptor &op) {
        int64_t mode =
            op.part(ATTRIBUTE(OPERATION_POINTWISE_PW_DESCRIPTOR)).number(ATTRIBUTE(POINTWISE_MODE));
        tensor x = find(op, ATTRIBUTE(OPERATION_POINTWISE_XDESC)),
               y = op.parts.count(ATTRIBUTE(OPERATION_POINTWISE_BDESC))
                       ? find(op, ATTRIBUTE(OPERATION_POINTWISE_BDESC))
                       : x;
        find(op, ATTRIBUTE(OPERATION_POINTWISE_YDESC)).fill([&](const integers &at) {
            switch (mode) {
            case FRIT_CUDNN_POINTWISE_ADD: return x(at) + y(at);
            case FRIT_CUDNN_POINTWISE_SUB: return x(at) - y(at);
            case FRIT_CUDNN_POINTWISE_MUL: return x(at) * y(at);
            case FRIT_CUDNN_POINTWISE_DIV: return x(at) / y(at);
            case FRIT_CUDNN_POINTWISE_LOG: return log(x(at));
            case FRIT_CUDNN_POINTWISE_EXP: return exp(x(at));
            default: return x(at);
            }
        });
    }

    void reduce(const descriptor &op) {
        bool adds =
            op.part(ATTRIBUTE(OPERATION_REDUCTION_DESC)).number(ATTRIBUTE(REDUCTION_OPERATOR)) ==
            FRIT_CUDNN_REDUCE_TENSOR_ADD;
        tensor x = find(op, ATTRIBUTE(OPERATION_REDUCTION_XDESC));
        find(op, ATTRIBUTE(OPERATION_REDUCTION_YDESC)).fill([&](integers at) {
            double total = x(at);
            while (++at.back() < x.shape.back()) total = adds ? total + x(at) : fmax(total, x(at));
            return total;
        });
    }

    void perform(const descriptor &op) {
        switch (op.kind) {
        case FRIT_CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return multiply(op);
        case FRIT_CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return apply(op);
        case FRIT_CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduce(op);
        default: return convolve(op);
        }
    }
};

int64_t integer_at(int type, const void *values, int64_t i) {
    if (type == FRIT_CUDNN_TYPE_BOOLEAN) return ((const bool *)values)[i];
    bool is_long = type == FRIT_CUDNN_TYPE_INT64 || type == FRIT_CUDNN_TYPE_VOID_PTR ||
                   type == FRIT_CUDNN_TYPE_HANDLE;
    return is_long ? ((const int64_t *)values)[i] : ((const int *)values)[i];
}

} // namespace

extern "C" {

/* A handle is its stream. */
int cudnnCreate(void ***handle) {
    *handle = new void *();
    return 0;
}

int cudnnDestroy(void **handle) {
    delete handle;
    return 0;
}

int cudnnSetStream(void **handle, void *stream) {
    *handle = stream;
    return 0;
}

const char *cudnnGetErrorString(int code) {
    return code == NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED" : "CUDNN_STATUS_BAD_PARAM";
}

int cudnnBackendCreateDescriptor(int kind, descriptor **made) {
    *made = new descriptor{kind};
    return 0;
}

int cudnnBackendDestroyDescriptor(descriptor *object) {
    delete object;
    return 0;
}

int cudnnBackendSetAttribute(descriptor *object, int name, int type, int64_t count,
                             const void *values) {
    for (int64_t i = 0; i < count; i++) {
        if (type == FRIT_CUDNN_TYPE_BACKEND_DESCRIPTOR) {
            object->parts[name].push_back(*((descriptor *const *)values)[i]);
            if (!object->parts[name].back().is_final) return BAD_PARAM;
        } else if (type == FRIT_CUDNN_TYPE_FLOAT || type == FRIT_CUDNN_TYPE_DOUBLE) {
            object->reals[name] = load(type == FRIT_CUDNN_TYPE_FLOAT ? SINGLE : DOUBLE, values, i);
        } else {
            object->numbers[name].push_back(integer_at(type, values, i));
        }
    }
    return object->is_final ? BAD_PARAM : 0;
}

int cudnnBackendFinalize(descriptor *object) {
    bool is_plan = object->kind == FRIT_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    object->is_final = !(is_plan && emulated_libraries_decline);
    return object->is_final ? 0 : NOT_SUPPORTED;
}

int cudnnBackendGetAttribute(const descriptor *object, int name, int, int64_t room, int64_t *count,
                             void *values) {
    descriptor **into = (descriptor **)values;
    *count = 1;
    if (name == ATTRIBUTE(ENGINEHEUR_RESULTS)) {
        *count = std::min<int64_t>(room, ENGINES);
        for (int i = 0; i < *count; i++) *into[i] = {into[i]->kind, {}, object->parts, {}, i, true};
    } else if (name == ATTRIBUTE(ENGINECFG_ENGINE)) {
        *into[0] = *object;
    } else if (name == ATTRIBUTE(ENGINE_NUMERICAL_NOTE)) {
        *count = object->engine != PLAIN;
        *(int *)values = object->engine == ERRATIC ? FRIT_CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC
                                                   : FRIT_CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    } else {
        *(int64_t *)values = ROOM;
    }
    return object->is_final ? 0 : BAD_PARAM;
}

int cudnnBackendExecute(void **handle, const descriptor *plan, const descriptor *pack) {
    descriptor configuration = plan->part(ATTRIBUTE(EXECUTION_PLAN_ENGINE_CONFIG));
    execution job = {configuration.engine, {}};
    const integers &numbers = pack->numbers.at(ATTRIBUTE(VARIANT_PACK_UNIQUE_IDS));
    for (size_t i = 0; i < numbers.size(); i++)
        job.addresses[numbers[i]] =
            (void *)pack->numbers.at(ATTRIBUTE(VARIANT_PACK_DATA_POINTERS)).at(i);
    void *room = (void *)pack->number(ATTRIBUTE(VARIANT_PACK_WORKSPACE));
    return emulated_library_work(*handle, [=]() mutable {
        use_room(room, ROOM);
        const descriptor &graph = configuration.part(ATTRIBUTE(ENGINEHEUR_OPERATION_GRAPH));
        for (const descriptor &op : graph.parts.at(ATTRIBUTE(OPERATIONGRAPH_OPS))) job.perform(op);
    });
}
}
