// Textures and surfaces, right and wrong. The argument names a case. Expected values are worked out by hand from the
// programming guide's formulas.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(3)))
#define OK(call) CHECK((call) == cudaSuccess)

enum Way { FETCH, LINE, PLANE, VOLUME, LAYER, CUBE, GATHER, LEVEL, GRADIENT };

__managed__ float4 seen;

__global__ void sample(cudaTextureObject_t t, Way way, float x, float y, float z) {
    float4 v = {};
    if (way == FETCH) v.x = tex1Dfetch<int>(t, (int)x);
    if (way == LINE) v.x = tex1D<float>(t, x);
    if (way == PLANE) v.x = tex2D<float>(t, x, y);
    if (way == VOLUME) v.x = tex3D<float>(t, x, y, z);
    if (way == LAYER) v.x = tex2DLayered<float>(t, x, y, (int)z);
    if (way == CUBE) v.x = texCubemap<float>(t, x, y, z);
    if (way == GATHER) v = tex2Dgather<float4>(t, x, y, 0);
    if (way == LEVEL) v.x = tex2DLod<float>(t, x, y, z);
    if (way == GRADIENT) v.x = tex2DGrad<float>(t, x, y, {z, 0}, {0, z});
    seen = v;
}

__global__ void decide(cudaTextureObject_t t) {
    if (tex1D<float>(t, 0) > 0) printf("positive\n");
}

__global__ void paint(cudaSurfaceObject_t s, int width) {
    surf2Dwrite(10.0f * threadIdx.y + threadIdx.x, s, threadIdx.x % width * 4, threadIdx.y);
}

__global__ void look(cudaSurfaceObject_t s) {
    seen = {surf2Dread<float>(s, 4, 1), surf2Dread<float>(s, 400, 1, cudaBoundaryModeClamp),
            surf2Dread<float>(s, 0, -1, cudaBoundaryModeZero), surf2Dread<float2>(s, 8, 0).y};
}

static float at(cudaTextureObject_t t, Way way, float x, float y = 0, float z = 0) {
    sample<<<1, 1>>>(t, way, x, y, z);
    OK(cudaDeviceSynchronize());
    return seen.x;
}

static const cudaChannelFormatDesc FLOATS = {32, 0, 0, 0, cudaChannelFormatKindFloat};

// Texel i holds `first` + i.
static void count_up(cudaArray_t array, cudaExtent extent, float first = 0) {
    float values[64];
    for (int i = 0; i < 64; i++) values[i] = first + i;
    cudaMemcpy3DParms p = {};
    p.srcPtr = {values, extent.width * 4, extent.width, extent.height};
    p.dstArray = array;
    p.extent = {extent.width, extent.height ? extent.height : 1, extent.depth ? extent.depth : 1};
    p.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&p));
}

static cudaResourceDesc counted(cudaExtent extent, unsigned flags = 0, bool fills = true) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    OK(cudaMalloc3DArray(&resource.res.array.array, &FLOATS, extent, flags));
    if (fills) count_up(resource.res.array.array, extent);
    return resource;
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource, bool filters = false,
                                      cudaTextureAddressMode mode = cudaAddressModeClamp, bool is_normalised = false) {
    cudaTextureDesc sampler = {{mode, mode, mode}, filters ? cudaFilterModeLinear : cudaFilterModePoint};
    sampler.normalizedCoords = is_normalised;
    sampler.borderColor[0] = 100;
    sampler.readMode = resource.resType == cudaResourceTypePitch2D ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    sampler.mipmapFilterMode = sampler.filterMode;
    sampler.maxMipmapLevelClamp = 9;
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    return texture;
}

static cudaTextureObject_t shorts(size_t claimed) {
    const short values[] = {5, -6, 7, 8};
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {nullptr, cudaCreateChannelDesc<short>(), claimed};
    OK(cudaMalloc(&resource.res.linear.devPtr, sizeof values));
    OK(cudaMemcpy(resource.res.linear.devPtr, values, sizeof values, cudaMemcpyHostToDevice));
    return texture_of(resource);
}

static void modes() {
    cudaResourceDesc line = counted({4, 0, 0}), plane = counted({4, 2, 0}, cudaArrayTextureGather);
    CHECK(at(texture_of(line), LINE, 2.9f) == 2 && at(texture_of(line), LINE, -3) == 0);
    CHECK(at(texture_of(line, false, cudaAddressModeWrap), LINE, 5) == 3); // it wraps only if normalised
    CHECK(at(texture_of(line, false, cudaAddressModeWrap, true), LINE, 1.3f) == 1);
    CHECK(at(texture_of(line, false, cudaAddressModeMirror, true), LINE, 1.3f) == 2);
    CHECK(at(texture_of(line, false, cudaAddressModeBorder), LINE, 4) == 100);
    CHECK(at(texture_of(line, true), LINE, 1.75f) == 1.25f && at(texture_of(line, true), LINE, 0.6f) == 26 / 256.0f);
    CHECK(at(texture_of(line, true, cudaAddressModeWrap, true), LINE, 0) == 1.5f);
    CHECK(at(texture_of(line, true, cudaAddressModeBorder), LINE, 4) == 51.5f);
    CHECK(at(texture_of(plane, true), PLANE, 2, 0.75f) == 2.5f);
    at(texture_of(plane), GATHER, 2, 1);
    CHECK(seen.x == 5 && seen.y == 6 && seen.z == 2 && seen.w == 1);
    CHECK(at(texture_of(counted({2, 2, 2}), true), VOLUME, 1, 1, 1.25f) == 4.5f);
    CHECK(at(texture_of(counted({2, 2, 3}, cudaArrayLayered)), LAYER, 1, 0, 2) == 9);
    cudaTextureObject_t cube = texture_of(counted({2, 2, 6}, cudaArrayCubemap), false, cudaAddressModeClamp, true);
    CHECK(at(cube, CUBE, 1, 0.5f, -0.5f) == 1 && at(cube, CUBE, 0.5f, -1, 0.5f) == 13);
    CHECK(at(cube, CUBE, 0.5f, -0.5f, -1) == 22);
    CHECK(at(shorts(8), FETCH, 1) == -6);

    const unsigned char bytes[] = {0, 51, 255, 102};
    cudaResourceDesc rows = {cudaResourceTypePitch2D};
    rows.res.pitch2D = {nullptr, cudaCreateChannelDesc<unsigned char>(), 2, 2};
    OK(cudaMallocPitch(&rows.res.pitch2D.devPtr, &rows.res.pitch2D.pitchInBytes, 2, 2));
    OK(cudaMemcpy2D(rows.res.pitch2D.devPtr, rows.res.pitch2D.pitchInBytes, bytes, 2, 2, 2, cudaMemcpyHostToDevice));
    CHECK(at(texture_of(rows), PLANE, 1, 1) == 0.4f && at(texture_of(rows, true), PLANE, 0.5f, 1) == 0.5f);

    cudaResourceDesc mipmap = {cudaResourceTypeMipmappedArray};
    OK(cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &FLOATS, {2, 2, 0}, 2));
    for (size_t i = 0; i < 2; i++) {
        cudaArray_t level;
        OK(cudaGetMipmappedArrayLevel(&level, mipmap.res.mipmap.mipmap, i));
        count_up(level, {2 - i, 2 - i, 0}, 8 * i);
    }
    cudaTextureObject_t levels = texture_of(mipmap, true, cudaAddressModeClamp, true);
    CHECK(at(levels, LEVEL, 0.75f, 0.25f, 0.25f) == 2.75f && at(levels, GRADIENT, 0.75f, 0.25f, 1) == 8);
    OK(cudaDestroyTextureObject(levels));
    OK(cudaFreeMipmappedArray(mipmap.res.mipmap.mipmap));
}

static void surface(int threads, int width) {
    cudaResourceDesc plane = counted({4, 2, 0}, cudaArraySurfaceLoadStore, false);
    cudaSurfaceObject_t s;
    OK(cudaCreateSurfaceObject(&s, &plane));
    paint<<<1, dim3(threads, 2)>>>(s, width);
    look<<<1, 1>>>(s);
    float back[2] = {};
    if (cudaMemcpy2DFromArray(back, 4, plane.res.array.array, 8, 0, 4, 2, cudaMemcpyDeviceToHost) || threads != 4) return;
    CHECK(seen.x == 11 && seen.y == 13 && seen.z == 0 && seen.w == 3 && back[0] == 2 && back[1] == 12);
    OK(cudaDestroySurfaceObject(s));
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    if (is("modes")) modes();
    if (is("surface")) surface(4, 4);
    if (is("surface_race")) surface(5, 4);
    if (is("surface_overrun")) surface(5, 5);
    if (is("stray_fetch")) CHECK(at(shorts(8), FETCH, 4) == 0);
    if (is("claims_too_much")) at(shorts(16), FETCH, 4);
    if (is("line_of_buffer")) at(shorts(8), LINE, 1);
    if (is("plane_of_layers")) at(texture_of(counted({2, 2, 3}, cudaArrayLayered)), PLANE, 1);
    if (is("destroyed_early")) {
        cudaTextureObject_t texture = shorts(8);
        sample<<<1, 1>>>(texture, FETCH, 0, 0, 0);
        cudaDestroyTextureObject(texture);
    }
    if (is("too_many_layers")) {
        cudaArray_t array;
        OK(cudaMalloc3DArray(&array, &FLOATS, {1, 1, 2048}, cudaArrayLayered | cudaArrayColorAttachment));
        CHECK(cudaMalloc3DArray(&array, &FLOATS, {1, 1, 2049}, cudaArrayLayered) == cudaErrorInvalidValue);
    }
    if (is("unwritten")) decide<<<1, 1>>>(texture_of(counted({4, 0, 0}, 0, false)));
    if (is("destroyed") || is("freed")) {
        cudaResourceDesc line = counted({4, 0, 0});
        cudaTextureObject_t texture = texture_of(line);
        OK(is("freed") ? cudaFreeArray(line.res.array.array) : cudaDestroyTextureObject(texture));
        at(texture, LINE, 0);
    }
}
