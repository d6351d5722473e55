sprof_folder(USES report/analysis report/naming report/steps)
