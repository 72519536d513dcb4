package job

// Input says how to read a job's files. A zero field is worked out from the
// file, or refused where the file is ambiguous.
type Input struct {
	// ID lists the columns that name an item across all batches of the job.
	ID []string `json:"id,omitempty"`
	// Remember is how long a delivered id is known.
	Remember Duration `json:"remember"`
	Amount   string   `json:"amount,omitempty"`
	Currency string   `json:"currency,omitempty"`
	// Cost is a column of relative costs, by which partitions are balanced.
	Cost       string `json:"cost,omitempty"`
	AllowEmpty bool   `json:"allow_empty,omitempty"`
	// Format is csv, jsonl, json or parquet.
	Format    string `json:"format,omitempty"`
	Encoding  string `json:"encoding"`
	Delimiter string `json:"delimiter,omitempty"`
	// Decimal is "." or ",".
	Decimal string `json:"decimal,omitempty"`
	// HeaderRow counts rows from 1, blank ones included.
	HeaderRow int `json:"header_row,omitempty"`
	// FooterRows is how many last rows are not records. Nil is none, but refuses
	// a last row that looks like a total; an explicit 0 takes that row as a record.
	FooterRows *int `json:"footer_rows,omitempty"`
}
