sprof_folder(USES recording report/model symbolizer LIBRARIES re2)
sprof_embed(sprof_report_frameworks aten_operators.h kAtenOperators aten_operators.txt)
