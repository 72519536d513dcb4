package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Count writes 27916 as 27,916.
func Count[N int | int64](n N) string { return Grouped(strconv.FormatInt(int64(n), 10)) }

// Counted writes a count with a noun whose plural ends in s.
func Counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Grouped puts thousands separators into a plain decimal and changes no digit.
func Grouped(decimal string) string {
	first := len(decimal) - len(strings.TrimPrefix(decimal, "-"))
	whole, _, _ := strings.Cut(decimal, ".")
	for i := len(whole) - 3; i > first; i -= 3 {
		decimal = decimal[:i] + "," + decimal[i:]
	}
	return decimal
}

// Number writes x to three significant digits, or as a whole number if it has more.
func Number(x float64) string {
	if math.Abs(x) >= 100 {
		return Grouped(strconv.FormatFloat(x, 'f', 0, 64))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64) // cannot fail on FormatFloat's output
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Percent writes part over whole, rounded down: 100% means all of it.
func Percent(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	return strconv.FormatFloat(float64(part*1000/whole)/10, 'f', -1, 64) + "%"
}

// Bytes writes a size in powers of 1,000.
func Bytes(n int64) string {
	if n < 1000 {
		return Counted(n, "byte")
	}
	size, units := float64(n)/1000, []string{"kB", "MB", "GB", "TB"}
	for size >= 999.5 && len(units) > 1 {
		size, units = size/1000, units[1:]
	}
	return Number(size) + " " + units[0]
}

// Seconds writes a length of time in its two largest units.
func Seconds(s float64) string {
	two := func(large int64, largeUnit string, small int64, smallUnit string) string {
		if small == 0 {
			return fmt.Sprintf("%d%s", large, largeUnit)
		}
		return fmt.Sprintf("%d%s %d%s", large, largeUnit, small, smallUnit)
	}
	switch n := int64(math.Round(s)); {
	case s <= 0:
		return "0s"
	case s < 0.9995:
		return Number(s*1000) + "ms"
	case n < 60:
		return Number(s) + "s"
	case n < 3600:
		return two(n/60, "m", n%60, "s")
	case n < 48*3600:
		return two(n/3600, "h", n%3600/60, "m")
	default:
		return two(n/86400, "d", n%86400/3600, "h")
	}
}

// Duration is Seconds for a time.Duration.
func Duration(d time.Duration) string { return Seconds(d.Seconds()) }

// Time writes t in UTC, so that two people who compare reports see one time.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
