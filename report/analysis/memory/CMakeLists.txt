sprof_folder(USES report/analysis report/facts report/naming)
