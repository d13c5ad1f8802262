"""Finds faulty samples and imputes values for them."""

from gateway.pipeline.repair.training import train

__all__ = ["train"]
