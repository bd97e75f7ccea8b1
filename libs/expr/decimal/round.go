package decimal

import (
	"github.com/cockroachdb/apd/v3"

	"github.com/redoflow/redoflow/libs/value"
)

// Rounding says which way dropped digits go.
type Rounding uint8

// The ways to round.
const (
	HalfAwayFromZero Rounding = iota
	HalfToEven
	TowardZero
	Ceiling
	Floor
)

// grows reports whether a number of that sign gains a unit, given how its dropped part, which is not zero,
// compares with half of one, and whether its kept part is odd.
func (r Rounding) grows(sign, againstHalf int64, odd bool) bool {
	if r == HalfToEven {
		return againstHalf > 0 || againstHalf == 0 && odd
	}
	return r == HalfAwayFromZero && againstHalf >= 0 || r == Ceiling && sign > 0 || r == Floor && sign < 0
}

// Round keeps that many digits after the point. A negative scale works to the left of it.
func Round(v value.Value, scale int, rounding Rounding) (value.Value, error) {
	coefficient, own, small := v.Compact()
	if scale >= own {
		return v, nil
	}
	if small && scale >= 0 && own-scale < len(powersOfTen) {
		unit := powersOfTen[own-scale]
		kept, dropped := coefficient/unit, coefficient%unit
		if sign := int64(Sign(v)); rounding.grows(sign, 2*dropped*sign-unit, kept%2 != 0) {
			kept += sign
		}
		return value.Decimal(kept, scale), nil
	}
	return roundWide(v, max(scale, -greatestMagnitude-2), rounding)
}

func roundWide(v value.Value, scale int, rounding Rounding) (value.Value, error) {
	var d, kept, dropped apd.Decimal
	v.SetDecimal(&d).Exponent += int32(scale)
	d.Modf(&kept, &dropped)
	if !dropped.IsZero() && rounding.grows(int64(d.Sign()), int64(dropped.Abs(&dropped).Cmp(apd.New(5, -1))), kept.Coeff.Bit(0) == 1) {
		if _, err := exact.Add(&kept, &kept, apd.New(int64(d.Sign()), 0)); err != nil {
			return value.Null(), errOverflow
		}
	}
	kept.Exponent -= int32(scale)
	return store(&kept)
}

// Whole returns v without its fraction.
func Whole(v value.Value) value.Value {
	whole, _ := Round(v, 0, TowardZero) // It cannot grow, so it cannot overflow.
	return whole
}

// Int64 returns the whole part of v, held to at most 1E18 either side of zero.
func Int64(v value.Value) int64 {
	if n, _, small := Whole(v).Compact(); small {
		return n
	}
	return int64(Sign(v)) * powersOfTen[len(powersOfTen)-1]
}

// Int is Int64 for positions and counts: it is held to a billion either side of zero, so that sums of them are safe.
func Int(v value.Value) int { return int(min(max(Int64(v), -1e9), 1e9)) }

// Magnitude returns the power of ten at which the first digit stands, or 0 for zero.
func Magnitude(v value.Value) int {
	var d apd.Decimal
	return magnitudeOf(v.SetDecimal(&d))
}

// shift returns v times a power of ten.
func shift(v value.Value, places int) (value.Value, error) {
	var d apd.Decimal
	v.SetDecimal(&d).Exponent += int32(places)
	return store(&d)
}
