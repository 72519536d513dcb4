package input

import (
	"path/filepath"
	"slices"
	"strings"
)

// bookkeeping is what Hadoop, Spark and their kin write beside their data.
// _temporary holds abandoned attempts, whose rows are in the data as well.
var bookkeeping = []string{"_SUCCESS", "_temporary", "_spark_metadata", "_metadata", "_common_metadata"}

// Incidental reports whether a slash-separated path, taken from the folder or
// prefix that was named, is hidden or an export tool's own, and so no input.
func Incidental(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return strings.HasPrefix(name, ".") && name != "." && name != ".." || slices.Contains(bookkeeping, name) ||
			strings.HasPrefix(name, "_committed_") || strings.HasPrefix(name, "_started_") || strings.HasSuffix(name, "_$folder$")
	})
}

// refuseTable refuses a Delta table, whose folder keeps the files of rows that were since changed or deleted.
func refuseTable(sources []Source) error {
	for _, s := range sources {
		if slices.Contains(strings.Split(filepath.ToSlash(s.Name), "/"), "_delta_log") {
			return &Error{Source: s.Name, Cause: "this is a Delta table, whose files include rows that are no longer in it", Fix: "export the table to plain files"}
		}
	}
	return nil
}
