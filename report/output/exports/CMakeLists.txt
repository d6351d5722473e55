sprof_folder(
  USES recording report/analysis report/facts report/filters report/loading
    report/model report/naming report/output
  LIBRARIES json protozero zlib)
sprof_embed(sprof_report_output_exports svg_files.h kSvgScript svg.js)
