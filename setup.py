"""The metadata is here because Humble's setuptools ignores `[project]` in pyproject.toml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "depth_completion_ros"
MANIFEST = ElementTree.parse("package.xml")

X86 = "platform_machine in 'x86_64 AMD64'"
# A Jetson has NVIDIA's own builds of these, which a wheel of the same name would replace.
NOT_JETSON = "'tegra' not in platform_release"

ROS_WHEELS = [
    f"ros-jazzy-{name}"
    for name in ("rclpy", "rmw-fastrtps-cpp", "sensor-msgs", "nav-msgs", "diagnostic-msgs")
]
# Open3D's build without CUDA is a quarter of the download, and exists for x86 only.
MAP = [f"open3d-cpu>=0.18; {X86}", "open3d>=0.18; platform_machine not in 'x86_64 AMD64'"]
DEMO = ["scikit-image>=0.19"]
MONOCULAR = ["transformers>=4.48"]


def shared(folder: str, *patterns: str) -> list[tuple[str, list[str]]]:
    """The files under `folder`, to be installed in the same tree under share/."""
    files = sorted(path for pattern in patterns for path in Path(folder).rglob(pattern))
    return [(f"share/{NAME}/{path.parent.as_posix()}", [path.as_posix()]) for path in files]


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description="Dense depth in real time from a camera and sparse depth, for ROS 2",
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"lib/{NAME}", ["scripts/completion_node", "scripts/depth-completion"]),
        *shared("launch", "*.launch.py"),
        *shared("config", "*.yaml", "*.rviz", "*.xml"),
        *shared("models", "*.safetensors", "*.md"),
    ],
    install_requires=[
        f"numpy>=1.21; {NOT_JETSON}",
        f"opencv-python-headless>=4.5.4; {NOT_JETSON}",
        f"torch>=2.1; {NOT_JETSON}",
        f"openvino>=2025.0; {X86}",
        f"onnxruntime>=1.16; platform_machine not in 'x86_64 AMD64' and {NOT_JETSON}",
        "h5py>=3.6",
        "jinja2>=3",
        "matplotlib>=3.5",
        "mcap>=1.1",
        "numba>=0.57",
        "onnx>=1.14",
        "pillow>=9.1",
        "pointcloud2>=0.2.1",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11.9",
        "rosbags-image>=0.10",
        "safetensors>=0.4",
        "scipy>=1.8",
        "threadpoolctl>=3",
        "tensorboardX>=2.6",
        "typer>=0.15.4",
        "zstandard>=0.17",
    ],
    extras_require={
        "ros-wheels": ROS_WHEELS,
        "demo": DEMO,
        "map": MAP,
        "monocular": MONOCULAR,
        "test": [*DEMO, "pytest>=7"],
        "dev": [
            *DEMO,
            *MONOCULAR,
            "pytest>=7",
            "mypy",
            "ruff",
            "types-PyYAML",
            "onnxruntime>=1.16",
        ],
    },
    entry_points={
        "console_scripts": [
            f"completion_node = {NAME}.node.main:main",
            f"depth-completion = {NAME}.cli:main",
        ]
    },
    zip_safe=False,
)
