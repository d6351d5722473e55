sprof_folder(USES recording report/analysis report/facts report/loading report/model report/naming)
