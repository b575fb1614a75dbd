"""What the monitor's pages say, from the ledger. `report/monitor` draws it."""
