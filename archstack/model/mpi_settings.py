"""The settings with which checks and studies start MPI programs. Those of PRTE are for Open MPI 5."""

# The host may be a two-core container that runs as root, or a batch job with a single task on each node.
ON_ANY_HOST = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}

# All ranks run on this node, whatever else its job has.
ON_ONE_NODE = {
    **ON_ANY_HOST,
    **UNBOUND,
    "OMPI_MCA_ras": "^slurm",
    "PRTE_MCA_ras": "^slurm",
    "OMPI_MCA_plm": "isolated",
    "PRTE_MCA_plm": "^slurm",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_LAUNCHER": "fork",
}
