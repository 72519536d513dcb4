package ledger

// TransactionUnits is about what saving several records at once is billed. It
// lets an invocation's last write be booked in a record that it carries.
func TransactionUnits(records ...any) (units int64) {
	const besideDoc = 120 // keys, writer and attribute names
	for _, record := range records {
		w, _ := encode(record, "") // Save reports the error
		units += 2 * int64(1+(len(w.Doc)+besideDoc)/1024)
	}
	return units
}
