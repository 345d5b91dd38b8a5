/* In the place of NVRTC: its "cubin" is a length and a shared library for this processor. */
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

struct program {
    std::string source, cubin;
};

extern "C" {

int emulated_compilations;

int nvrtcVersion(int *major, int *minor) {
    return *major = *minor = 0;
}

const char *nvrtcGetErrorString(int) {
    return "an error";
}

int nvrtcCreateProgram(program **made, const char *source, const char *, int, void *, void *) {
    *made = new program{source, ""};
    return 0;
}

int nvrtcDestroyProgram(program **own) {
    delete *own;
    return 0;
}

int nvrtcCompileProgram(program *own, int, const char *const *) {
    char folder[] = "/tmp/frit-emulated-XXXXXX";
    std::string source = std::string(mkdtemp(folder)) + "/a.cpp", library = source + ".so";
    std::ofstream file(source);
    file << own->source;
    for (int i = 0;; i++) {
        std::string name = "kernel_" + std::to_string(i);
        if (own->source.find(name + "(") == std::string::npos) break;
        file << "entry entry_" << name << " = entry_for<" << name << ">(" << name << ");\n";
    }
    file.close();
    int status = system(("g++ -std=c++17 -O1 -w -ffp-contract=off -fsanitize=alignment,bounds "
                         "-fsanitize-undefined-trap-on-error -shared -fPIC -include " PRELUDE " " +
                         source + " -o " + library)
                            .c_str());
    std::ostringstream bytes;
    bytes << std::ifstream(library).rdbuf();
    size_t length = bytes.str().size();
    own->cubin = std::string((char *)&length, sizeof length) + bytes.str();
    unlink(source.c_str()), unlink(library.c_str()), rmdir(folder);
    emulated_compilations++;
    return status != 0;
}

int nvrtcGetProgramLogSize(program *, size_t *size) {
    *size = 1;
    return 0;
}

int nvrtcGetProgramLog(program *, char *log) {
    return *log = 0;
}

int nvrtcGetCUBINSize(program *own, size_t *size) {
    *size = own->cubin.size();
    return 0;
}

int nvrtcGetCUBIN(program *own, char *cubin) {
    memcpy(cubin, own->cubin.data(), own->cubin.size());
    return 0;
}
}
