"""The kinds of SVM. Each is one file, which poses the general problem and explains its answer."""

from qpsvm.problems.families import c_svc, epsilon_svr, nu_svc, nu_svr, one_class, quantile

FAMILIES = {
    family.name: family
    for family in (
        c_svc.FAMILY,
        nu_svc.FAMILY,
        one_class.FAMILY,
        epsilon_svr.FAMILY,
        nu_svr.FAMILY,
        quantile.FAMILY,
    )
}
