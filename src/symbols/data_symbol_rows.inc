/* DATA_SYMBOL(name, how many of its first bytes to keep from the file). */

/* CPython */
DATA_SYMBOL("_PyRuntime", 1024)
DATA_SYMBOL("Py_Version", 8)
DATA_SYMBOL("PyCode_Type", 8)
DATA_SYMBOL("PyPickleBuffer_Type", 0)
DATA_SYMBOL("Py_GenericAliasType", 0)
DATA_SYMBOL("PyExc_EncodingWarning", 0)
DATA_SYMBOL("PyExc_BaseExceptionGroup", 0)

/* HotSpot */
DATA_SYMBOL("gHotSpotVMStructs", 0)
DATA_SYMBOL("gHotSpotVMTypes", 0)
DATA_SYMBOL("_ZN14NMethodSweeper28_total_nof_methods_reclaimedE", 0)
