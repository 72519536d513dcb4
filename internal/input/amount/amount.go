// Package amount owns reading sums of money as people write them: with
// currency signs, thousands separators, decimal commas and brackets. It says
// what a spelling proves about the decimal mark and never assumes one.
package amount

import (
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/money"
)

// Mark is a decimal mark.
type Mark string

// The marks. Unknown is the zero value.
const (
	Unknown Mark = ""
	Point   Mark = "."
	Comma   Mark = ","
)

var (
	// ErrSyntax reports text that is an amount under neither mark.
	ErrSyntax = errors.New("not a number")
	// ErrAmbiguous reports text such as 19,582 when the mark is Unknown.
	ErrAmbiguous = errors.New("its separator may mark decimals or thousands")
	// ErrOtherMark reports text that is an amount only under the other mark.
	ErrOtherMark = errors.New("written with the other decimal mark")
)

// Value is what Parse found.
type Value struct {
	Amount money.Amount
	// Sign is the currency sign or code written beside the number, if any.
	Sign string
	// Proves is the only mark under which the text is a number, if there is one.
	Proves Mark
	// Empty is set for blank text, "null" and the dash of accounting formats.
	Empty bool
}

// maxText is room for money.MaxDigits on each side, with separators and a sign.
const maxText = 200

// Parse reads s under the given mark, which may be Unknown. It allocates only
// for exponents and for more than 18 digits.
func Parse(s string, mark Mark) (Value, error) {
	s = strings.TrimSpace(s)
	if len(s) > maxText {
		return Value{}, ErrSyntax
	}
	if s == "" || len(s) == 4 && strings.EqualFold(s, "null") {
		return Value{Empty: true}, nil
	}
	number, sign, negative, ok := unwrap(s)
	if !ok {
		return Value{}, ErrSyntax
	}
	if number == "" {
		return Value{Empty: true}, nil
	}

	v := Value{Sign: sign}
	asPoint, pointOK := read(number, '.')
	asComma, commaOK := read(number, ',')
	d := asPoint
	switch {
	case !pointOK && !commaOK:
		return Value{}, ErrSyntax
	case !commaOK:
		v.Proves = Point
	case !pointOK:
		v.Proves, d = Comma, asComma
	case asPoint.scale != asComma.scale && mark == Unknown:
		return v, ErrAmbiguous
	case mark == Comma:
		d = asComma
	}
	if v.Proves != Unknown && mark != Unknown && v.Proves != mark {
		return v, ErrOtherMark
	}
	var err error
	v.Amount, err = d.amount(number, negative)
	return v, err
}

// IsNumber reports whether s is a number under either mark.
func IsNumber(s string) bool {
	v, err := Parse(s, Unknown)
	return err == nil && !v.Empty || errors.Is(err, ErrAmbiguous)
}
