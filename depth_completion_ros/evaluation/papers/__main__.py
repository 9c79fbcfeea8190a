"""Score the published methods and write docs/papers.md.

python -m depth_completion_ros.evaluation.papers DATA -o docs/papers.md
"""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import numpy as np
import typer

from depth_completion_ros.cli import options
from depth_completion_ros.cli.tables import markdown
from depth_completion_ros.errors import DepthCompletionError, InputError
from depth_completion_ros.evaluation.papers import jun, xiong
from depth_completion_ros.evaluation.papers.claims import NO, OPEN, YES, Section
from depth_completion_ros.evaluation.papers.scores import NYU_SHAPE, Scorer, load_frames
from depth_completion_ros.exports.files import claim_file, whole_file
from depth_completion_ros.resources import models_dir
from depth_completion_ros.runtimes.export import cache_dir
from depth_completion_ros.sampling import patterns, plots

TITLE = "# Against the papers"
_HEAD = """{title}

Our figures for `gnn` and `mspn` beside the published ones. Of {total} claims that were tested,
{held} reproduce, {failed} do not, and {open} are not shown either way.{failures}

## Method

```bash
python -m depth_completion_ros.evaluation.papers DATA -o docs/papers.md \\
    --every {every} --wide-every {wide_every}
```

That writes this page, verdicts included. `DATA` holds the [data sets](datasets.md) `nyu_test`,
`kitti_test` and `sunrgbd_test`. Results are cached, so a stopped run resumes.

- Errors are RMSE in millimetres unless named otherwise, by [our protocol](evaluating.md). MDE is
  the monocular estimate alone.
- A claim is a set of comparisons on the same frames, and "Difference here" is their range. One is
  clear if it exceeds two standard errors over the frames. The verdict is Yes if all are clearly as
  claimed, No if any is clearly the other way, and otherwise Not shown. Each model was trained once,
  so the spread between trainings is not counted.
- The papers train on about 46,000 NYU frames and 87,000 KITTI frames. Our shipped weights are far
  smaller networks, trained on a CPU on at most NYU's 795 labelled training frames and about 200 of
  KITTI; their cards in [models/](../models) have the details. A No is about these weights, and does
  not refute a paper.
- In our copy of NYU, depth is rebuilt from 8-bit copies, with 5.4 mm of error, and images are JPEG.
  Our KITTI frames are of drive 0001, with the benchmark's truth; the training frames from KITTI's
  object and stereo sets were not checked for overlap with it. Our SUN RGB-D frames are from a
  Kinect v2, with nominal intrinsics.

{weights}"""


def write_page(
    data: Annotated[Path, typer.Argument(help="Holds nyu_test, kitti_test and sunrgbd_test.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page; a PNG goes beside it.")],
    every: Annotated[int, typer.Option(min=1, help="One NYU frame in so many for gnn.")] = 1,
    wide_every: Annotated[int, typer.Option(min=1, help="The same for mspn's tables.")] = 1,
    weights: Annotated[Path | None, typer.Option(help="A folder in place of models/.")] = None,
    device: options.Device = "auto",
) -> None:
    """Score gnn and mspn as their papers do, and write the page that compares them."""
    picture = output.with_suffix(".png")
    ours = output.is_file() and output.read_bytes().startswith(TITLE.encode())
    for path, suffix in (output, ".md"), (picture, ".png"):
        if path.exists() and not ours:
            raise InputError(f"{path} exists, and is not from this command; choose another output")
        claim_file(path, True, [suffix])
    cache_dir().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_dir() / "papers.sqlite")) as store:
        scorer = Scorer(weights or models_dir(), store, device)
        digests = {name: scorer.digest(name) for name in (*xiong.MODELS, *jun.MODELS)}
        parts, sections = [], []
        for part in _parts(scorer, data, every, wide_every, quote(picture.name)):
            if isinstance(part, Section):
                options.note(part.title)
                sections.append(part)
            parts.append(part if isinstance(part, str) else part.markdown())

    claims = [(s.title.partition(":")[0], claim) for s in sections for claim in s.claims]
    held, failed, unsure = ([c for c in claims if c[1].verdict == v] for v in (YES, NO, OPEN))
    failures = "".join(f"\n- {where}: {claim.text}." for where, claim in failed)
    head = _HEAD.format(
        title=TITLE,
        total=len(held + failed + unsure),
        held=len(held),
        failed=len(failed),
        open=len(unsure),
        failures=failures and f" These do not reproduce:\n{failures}",
        every=every,
        wide_every=wide_every,
        weights=markdown(["Weights", "sha256"], ([f"`{n}`", d[:12]] for n, d in digests.items())),
    )
    with whole_file(output) as draft:
        draft.write_text("\n\n".join([head, *parts]) + "\n", "utf-8")
    with whole_file(picture) as draft:
        plots.figure(np.ones(NYU_SHAPE, bool), patterns.KINDS, [500]).savefig(draft)


def _parts(
    scorer: Scorer, data: Path, every: int, wide_every: int, picture: str
) -> Iterator[Section | str]:
    nyu, few = (load_frames(data / "nyu_test", "NYU's test set", n) for n in (every, wide_every))
    kitti = load_frames(data / "kitti_test", "KITTI")
    sun = load_frames(data / "sunrgbd_test", "SUN RGB-D", halved=True)
    yield (
        "## Xiong et al. 2020\n\n"
        "*Sparse-to-Dense Depth Completion Revisited: Sampling Strategy and Graph Construction.*"
    )
    yield xiong.figure_1(picture)
    yield xiong.table_1(scorer, nyu)
    yield xiong.table_5(scorer, kitti)
    yield xiong.table_6(scorer, sun)
    yield (
        "## Jun et al. 2024\n\n"
        "The supplement to *Masked Spatial Propagation Network for Sparsity-Adaptive Depth "
        "Refinement.*\nThe tables keep some of its columns."
    )
    yield jun.table_s1(scorer, few)
    yield jun.table_s3(scorer, kitti)
    yield jun.table_s5(scorer, few)
    yield jun.table_s6(scorer, few)
    yield jun.table_s7(scorer, few)
    yield jun.table_s8(scorer, sun)


if __name__ == "__main__":
    try:
        typer.run(write_page)
    except (DepthCompletionError, OSError, sqlite3.Error) as error:
        sys.exit(f"error: {error}")
