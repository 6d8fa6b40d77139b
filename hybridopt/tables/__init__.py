"""From a file to prepared numbers: reading, column roles, lags, splits and scaling."""
