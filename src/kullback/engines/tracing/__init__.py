"""Running a formula on stand-ins for numbers, which writes its kernel as it goes."""
