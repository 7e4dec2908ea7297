"""Packaging for tfner."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="tfner",
    version="0.1.0",
    description="Named entity recognition and slot tagging with TensorFlow and Keras",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT AND CC-BY-SA-4.0",
    python_requires=">=3.10",
    packages=find_packages(include=["tfner", "tfner.*"]),
    package_data={"tfner": ["py.typed", "*.pyi", "cli/demo_data/*", "pretrained/adapters/*", "scoring/page/*"]},
    install_requires=[
        "absl-py>=2.1",
        "google-re2>=1.1",
        "huggingface-hub>=1.0",
        "jinja2>=3.1",
        "keras>=3.12,<4",
        "lazy-loader>=0.4",
        "matplotlib>=3.8",
        "ml-dtypes>=0.5",
        "numpy>=1.26",
        "regex>=2024.4",
        "rich>=13",
        "safetensors>=0.4",
        "scipy>=1.11",
        "seqeval>=1.2.2",
        "tensorboard>=2.20",
        "tensorflow>=2.20,<2.23",
        "tensorflow-serving-api>=2.20",
        "tensorflow-text>=2.20,<2.23",
        "threadpoolctl>=3.1",
        "tqdm>=4.66",
        "transformers>=5,<6",
        "typing-extensions>=4.6",
        "urllib3>=2.3",
    ],
    extras_require={
        "dev": [
            "faker>=30",
            "hypothesis>=6.100",
            "mypy>=2.5,<2.6",
            "playwright>=1.50",
            "pooch>=1.8",
            "pytest>=8",
            "pytest-xdist>=3.5",
            "pyyaml>=6",
            "ruff>=0.17,<0.18",
        ],
        "gpu": ["tensorflow[and-cuda]"],
    },
    entry_points={"console_scripts": ["tfner = tfner.cli.main:main"]},
)
