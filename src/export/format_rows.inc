/*
 * The registry of export formats, in the order in which messages list them. The first is the default.
 * Each row names the struct export_format that the format's own file defines.
 */
FORMAT(export_perfetto)
FORMAT(export_chrome)
FORMAT(export_csv)
FORMAT(export_pprof)
FORMAT(export_folded)
FORMAT(export_svg)
FORMAT(export_gprof)
FORMAT(export_html)
