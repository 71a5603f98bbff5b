"""Running MIOpenDriver and migraphx-driver."""
