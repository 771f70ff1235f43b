// This wraps a variant in a program, so that sanitizers can watch it. It answers each command on
// standard input with an 8-byte length and that many bytes. An error message has a negative length.
//
//     create SEED OFFSET BLOCKS
//     layout
//     fill TYPE DISTRIBUTION LOCATION SCALE COUNT BYTES SHIFT
#include <cstdio>
#include <cstring>
#include <vector>

#include "platform/variant.hpp"

using namespace tune;

namespace {

void answer(const void* data, long long length) {
    std::fwrite(&length, sizeof length, 1, stdout);
    if (length != 0) std::fwrite(data, 1, length < 0 ? -length : length, stdout);
    std::fflush(stdout);
}

void require(Error error) {
    if (error) throw std::runtime_error(error);
}

// The output starts `shift` bytes into an allocation and ends with it, so a sanitizer sees a write
// past the end. The answer has the whole allocation, which shows a write before the start.
void fill(void* generator, hipStream_t stream) {
    int type, distribution;
    Request request;
    u64 bytes, shift;
    if (std::scanf("%d %d %lf %lf %llu %llu %llu", &type, &distribution, &request.location,
                   &request.scale, &request.count, &bytes, &shift) != 7) {
        throw std::invalid_argument("fill takes seven numbers");
    }
    request.type = Type(type);
    request.distribution = Distribution(distribution);
    DeviceArray<u8> device(shift + bytes);
    std::vector<u8> host(shift + bytes + 1);
    check(hipMemsetAsync(device.data(), 0xa5, shift + bytes, stream), "hipMemsetAsync");
    require(tune_generate(generator, &request, device.data() + shift));
    check(hipStreamSynchronize(stream), "the kernel");
    check(hipMemcpy(host.data(), device.data(), shift + bytes, hipMemcpyDeviceToHost), "hipMemcpy");
    answer(host.data(), shift + bytes);
}

void create(void*& generator, hipStream_t stream) {
    u64 seed, offset;
    unsigned blocks;
    if (std::scanf("%llu %llu %u", &seed, &offset, &blocks) != 3) {
        throw std::invalid_argument("create takes three numbers");
    }
    require(tune_destroy(generator));
    generator = nullptr;
    require(tune_create(seed, offset, blocks, &generator));
    require(tune_set_stream(generator, stream));
    answer(nullptr, 0);
}

void describe(void* generator) {
    const Request request{Type::uint32, Distribution::uniform, 0, 0, 0};
    Layout layout;
    require(tune_layout(generator, &request, &layout));
    answer(&layout, sizeof layout);
}

}  // namespace

int main() {
    hipStream_t stream;
    check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "hipStreamCreateWithFlags");
    void* generator = nullptr;
    for (char command[16]; std::scanf("%15s", command) == 1;) {
        const Error error = guarded([&] {
            if (!std::strcmp(command, "create")) return create(generator, stream);
            if (!std::strcmp(command, "layout")) return describe(generator);
            if (!std::strcmp(command, "fill")) return fill(generator, stream);
            throw std::invalid_argument("no such command");
        });
        if (error) answer(error, -static_cast<long long>(std::strlen(error)));
    }
    require(tune_destroy(generator));
}
