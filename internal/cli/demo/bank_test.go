package demo

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/report/reporttest"
)

func TestBooksAgreeOnlyToTheCent(t *testing.T) {
	r := reporttest.Succeeded(2, 1).Report // two items of 12.50 EUR
	for _, c := range []struct {
		paid  []string
		agree bool
	}{
		{[]string{"12.50", "12.50"}, true},
		{[]string{"12.50", "12.49"}, false},
		{[]string{"25.00"}, false},
		{[]string{"12.50", "12.50", "0.00"}, false},
	} {
		b := &Bank{cents: map[string]int64{}}
		for _, amount := range c.paid {
			b.pay(payout{Amount: amount, Currency: "EUR"}, http.Header{})
		}
		if table, agree := b.Compare(r); agree != c.agree {
			t.Errorf("after %v, agree is %t:\n%s", c.paid, agree, table)
		}
	}
}
