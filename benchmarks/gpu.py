"""exactpca beside PyTorch's ways to a PCA, on a CUDA device. `--quick` is a small run on any."""

import argparse
from functools import partial

import torch
from timing import report, seconds

import exactpca

TARGET = 2  # times as fast as the fastest peer that is right
JOBS = {  # rows, columns, components, dtype
    "tall": (4_000_000, 100, 10, torch.float32),
    "tall, float64": (2_000_000, 100, 10, torch.float64),
    "embeddings": (500_000, 768, 50, torch.float32),
    "square": (20_000, 4_000, 20, torch.float32),
    "wide": (1_000, 200_000, 10, torch.float32),
}


def covariance_eigh(data, k):
    wide = len(data) < data.shape[1]
    centred = data - data.mean(dim=0)
    values, vectors = torch.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    leading = vectors[:, -k:].flip(1)
    components = torch.nn.functional.normalize(leading.T @ centred) if wide else leading.T
    return values[-k:].flip(0) / (len(data) - 1), components


def svd(data, k):
    _, values, vectors = torch.linalg.svd(data - data.mean(dim=0), full_matrices=False)
    return values[:k] ** 2 / (len(data) - 1), vectors[:k]


def pca_lowrank(data, k):
    _, values, vectors = torch.pca_lowrank(data, q=k)
    return values**2 / (len(data) - 1), vectors.T


def ours(data, k):
    model = exactpca.fit(data, k)
    return torch.tensor(model.variances), model.components


def variances(method, data, k):
    return method(data, k)[0].double().cpu()  # the copy waits for the device


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not quick:
        raise SystemExit("There is no CUDA device. --quick checks the script on the CPU.")
    torch.manual_seed(0)
    for job, (n, p, k, dtype) in JOBS.items():
        if quick:
            n, p, k = max(n // 1000, 40), max(p // 100, 30), 5
        data = torch.randn(n, p, dtype=dtype, device=device)
        data *= torch.arange(1, p + 1, device=device) ** -0.5
        data += 3
        true = variances(covariance_eigh, data.double(), k)
        tol, times = 1e-5 if dtype == torch.float32 else 1e-9, {}
        for method in (ours, covariance_eigh, svd, pca_lowrank):
            call = partial(variances, method, data, k)
            error = float((call() / true - 1).abs().max())
            assert method is not ours or error <= tol, f"{job}: off by {error:.1e}"
            times[method] = seconds(call, 0.02 if quick else 0.5), error
        own = times.pop(ours)[0]
        right = [time for time, error in times.values() if error <= tol]
        for method, (time, error) in times.items():
            peer = method.__name__ + ("" if error <= tol else f" (off by {error:.0e})")
            report(job, own, peer, time, TARGET if right and time == min(right) else 0)


if __name__ == "__main__":
    main()
