"""The formulations' names, and which problems each can pose."""

import math
from importlib import import_module
from types import ModuleType

from qpsvm.common import inputs
from qpsvm.common.messages import argument
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP

FORMULATIONS = ("hard_margin", "soft_margin", "hinge_loss", "kernel_dual")  # of an SVM
AS_GIVEN = "qp"  # a general QP's only one
ALL_FORMULATIONS = (*FORMULATIONS, AS_GIVEN)


def applies(formulation: str, problem: Problem | QP) -> bool:
    if isinstance(problem, QP) or formulation == AS_GIVEN:
        return isinstance(problem, QP) and formulation == AS_GIVEN
    return formulation == "kernel_dual" or (formulation == "hard_margin") == problem.hard_margin


def check_applies(formulation: str, problem: Problem | QP) -> None:
    known = (AS_GIVEN,) if isinstance(problem, QP) else FORMULATIONS
    inputs.choice(formulation, known, "formulation")
    if isinstance(problem, Problem) and not applies(formulation, problem):
        if "C" not in FAMILIES[problem.family].parameters:
            raise ValueError(f"The {problem.family} family has no {formulation} formulation.")
        hard = argument("C", math.inf) + ", in a classifier"
        needed = hard if formulation == "hard_margin" else "a finite C"
        raise ValueError(
            f"The {formulation} formulation needs " + needed + f", but C is {problem.C:g}."
        )


def usual_formulation(problem: Problem | QP) -> str:
    return AS_GIVEN if isinstance(problem, QP) else "kernel_dual"


def module_of(formulation: str) -> ModuleType:
    return import_module(f"qpsvm.formulations.{formulation}")
