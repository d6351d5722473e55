sprof_folder(USES report/analysis report/model report/naming report/steps)
