"""Case-level reporting for karyotyping: counts, the ISCN string and exports."""
