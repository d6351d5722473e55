sprof_folder(LIBRARIES dw elf iberty zlib zydis)
