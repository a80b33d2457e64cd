"""nu-SVR: epsilon-SVR in which epsilon >= 0 is a variable, at the price C nu W.

W is the sum of the rows' weights. At most a share nu of it then lies outside the tube.
"""

from dataclasses import replace

from qpsvm.common.arrays import Floats
from qpsvm.problems.families import epsilon_svr
from qpsvm.problems.families.family import Parameters, sum_from_below
from qpsvm.problems.terms import Terms


def pose(y: Floats, weights: Floats, given: Parameters) -> Terms:
    terms = epsilon_svr.pose(y, weights, given)
    return replace(terms, epsilon=0.0, budget=given.nu * sum_from_below(terms.upper))


FAMILY = replace(epsilon_svr.FAMILY, name="nu_svr", parameters=("C", "nu", "intercept"), pose=pose)
