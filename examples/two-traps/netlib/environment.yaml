# An unthreaded BLAS, which the audit must catch.
dependencies: [python=3.13, pytorch=2.10.0=cpu_generic*, libblas=*=*netlib]
