sprof_folder(USES recording report/analysis report/facts report/frameworks report/loading
    report/naming report/steps)
