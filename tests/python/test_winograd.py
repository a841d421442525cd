"""The traits that `cudnn` and `torch` give a 16-bit Winograd convolution admit a real one."""

WINOGRAD = """
# The transforms of F(4x4, 3x3) at the points 0, 1, -1, 2, -2 and infinity.
POINTS = np.array([0, 1, -1, 2, -2.0])
def powers(count):
    return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])
SCALES = np.array([4, -6, -6, 24, 24, 1])[:, None]
B = (SCALES * np.linalg.inv(powers(6)).T).astype("f4")
G = (powers(3) / SCALES).astype("f4")
A = powers(4).T.astype("f4")
TRAITS = assay.Traits(transform=True, truncated_sums=True, rounded_intermediates=True)

def stored(tiles):
    return tiles.astype("f2").astype("f4")

def winograd(op, x, w, y):
    plain = op.strides == op.dilations == (1, 1) and op.groups == 1
    if not plain or w.shape[2:] != (3, 3) or not x.size or not y.size:
        raise assay.Unsupported("3x3 only")
    top, left, bottom, right = op.pads
    padded = np.pad(x.astype("f4"), ((0, 0), (0, 0), (top, bottom + 3), (left, right + 3)))
    tiles = np.lib.stride_tricks.sliding_window_view(padded, (6, 6), (2, 3))[:, :, ::4, ::4]
    filters, tiles = stored(G @ w.astype("f4") @ G.T), stored(B @ tiles @ B.T)
    sums = stored(np.einsum("kcij,ncabij->nkabij", filters, tiles, optimize=True))
    whole = (A @ sums @ A.T).swapaxes(3, 4).reshape(*y.shape[:2], 4 * tiles.shape[2], -1)
    y[...] = whole[:, :, : y.shape[2], : y.shape[3]]

assay.kernel(assay.Conv, "right", dtypes="f16", traits=TRAITS)(winograd)

@assay.kernel(assay.Conv, "off", dtypes="f16", traits=TRAITS)
def _(op, x, w, y):
    winograd(op, x, w, y)
    y *= 1.1

@assay.kernel(assay.Conv, "infinite", dtypes="f16", traits=TRAITS)
def _(op, x, w, y):
    winograd(op, x, w, y)
    y.flat[0] = np.inf
"""


def test_tiles_in_f16_pass_and_may_overflow_only_where_the_terms_are_huge(project):
    outcome = project.check(WINOGRAD, "-k '*/right/*' -k '*/1x64x56x56x64x3x3-pads=1x1x1x1'")
    assert outcome.verdicts("*/right/*") == {"PASS", "SKIP"}, outcome.text
    assert outcome.only("*/right/*/1x256x6x8x16x3x3*-outliers")["verdict"] == "PASS"
    for kernel in ("off", "infinite"):
        layer = outcome.only(f"*/{kernel}/f16/1x64x56x56x64x3x3-pads=1x1x1x1")
        assert layer["cause"] == "MISMATCH"
