"""The formulations' names, and which problems each can pose."""

from importlib import import_module
from types import ModuleType

from qpsvm.common import inputs
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem

FORMULATIONS = ("hard_margin", "soft_margin", "hinge_loss", "kernel_dual")


def applies(formulation: str, problem: Problem) -> bool:
    return formulation == "kernel_dual" or (formulation == "hard_margin") == problem.hard_margin


def check_applies(formulation: str, problem: Problem) -> None:
    if not applies(inputs.choice(formulation, FORMULATIONS, "formulation"), problem):
        if "C" not in FAMILIES[problem.family].parameters:
            raise ValueError(f"The {problem.family} family has no {formulation} formulation.")
        needed = "C=inf, in a classifier" if formulation == "hard_margin" else "a finite C"
        raise ValueError(f"The {formulation} formulation needs {needed}, but C is {problem.C:g}.")


def module_of(formulation: str) -> ModuleType:
    return import_module(f"qpsvm.formulations.{formulation}")
