package harness

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Applied returns the first successful call under each key: what a receiver
// that honours idempotency keys has acted on.
func (s *Sink) Applied() []Call {
	done := map[string]bool{}
	return slices.DeleteFunc(s.Calls(), func(c Call) bool {
		if c.Status/100 != 2 || done[c.Key] {
			return true
		}
		done[c.Key] = true
		return false
	})
}

// Repeats counts the successful calls under a key that had one already.
func (s *Sink) Repeats() int {
	repeats, done := 0, map[string]bool{}
	for _, c := range s.Calls() {
		if c.Status/100 == 2 {
			if done[c.Key] {
				repeats++
			}
			done[c.Key] = true
		}
	}
	return repeats
}

// CallsFor returns the calls for the record with this value in its id column.
func (s *Sink) CallsFor(id string) []Call {
	return slices.DeleteFunc(s.Calls(), func(c Call) bool { return c.Record["id"] != id })
}

// Sum adds up a field of the applied calls, to two places. It shares no code
// with Sluice's arithmetic. Dollar signs and commas are ignored.
func (s *Sink) Sum(field string) string {
	s.tb.Helper()
	sum, plain := new(big.Rat), strings.NewReplacer("$", "", ",", "", " ", "")
	for _, c := range s.Applied() {
		amount, ok := new(big.Rat).SetString(plain.Replace(c.Record[field]))
		if !ok {
			s.tb.Fatalf("the sink cannot read %q in %s", field, c.Body)
		}
		sum.Add(sum, amount)
	}
	places, _ := sum.FloatPrec()
	return sum.FloatString(max(2, places))
}

// HasPayouts fails the test unless the sink has applied the rows of
// Payouts(first, last), but for the exceptions, each under one key, and no others.
func (s *Sink) HasPayouts(first, last int, except ...int) {
	s.tb.Helper()
	applied := map[string]int{}
	for _, c := range s.Applied() {
		applied[c.Record["id"]+","+c.Record["amount"]]++
	}
	var missing, twice []int
	for n := first; n <= last; n++ {
		if slices.Contains(except, n) {
			continue
		}
		row := strconv.Itoa(n) + "," + strconv.Itoa(n) + ".25"
		if applied[row] == 0 {
			missing = append(missing, n)
		} else if applied[row] > 1 {
			twice = append(twice, n)
		}
		delete(applied, row)
	}
	if len(missing)+len(twice)+len(applied) > 0 {
		s.tb.Errorf("the sink lacks rows %v, has rows %v under several keys, and should not have %v", missing, twice, applied)
	}
}
