package decimal_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/redoflow/redoflow/libs/expr/decimal"
	"github.com/redoflow/redoflow/libs/value"
)

// randomNumber clusters around the 18 digits at which the int64 path ends.
func randomNumber(r *rand.Rand) value.Value {
	digits := []byte("-")[:r.IntN(2)]
	for range []int{1, 2, 9, 10, 17, 18, 19, 38}[r.IntN(8)] {
		digits = append(digits, "0123456789999"[r.IntN(13)])
	}
	v, _ := decimal.Parse(fmt.Sprintf("%sE%d", digits, []int{0, 0, -1, -2, -9, -18, -20, 3}[r.IntN(8)]))
	return v
}

func exact(v value.Value) *big.Rat {
	r, _ := new(big.Rat).SetString(v.String())
	return r
}

func TestArithmeticAgreesWithFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	tolerance, _ := new(big.Rat).SetString("5e-39")
	for range 10000 {
		a, b := randomNumber(r), randomNumber(r)
		x, y := exact(a), exact(b)
		check := func(name string, op func(a, b value.Value) (value.Value, error), want *big.Rat) {
			got, err := op(a, b)
			if err != nil {
				t.Fatalf("%s %s %s: %v", a, name, b, err)
			}
			miss, allowed := new(big.Rat).Sub(exact(got), want), new(big.Rat).Mul(want, tolerance)
			if canonical, _ := value.ParseNumber(got.String()); canonical != got || miss.Abs(miss).Cmp(allowed.Abs(allowed)) > 0 {
				t.Fatalf("%s %s %s = %s, want %s", a, name, b, got, want.FloatString(60))
			}
		}
		check("+", decimal.Add, new(big.Rat).Add(x, y))
		check("-", decimal.Sub, new(big.Rat).Sub(x, y))
		check("*", decimal.Mul, new(big.Rat).Mul(x, y))
		if y.Sign() != 0 {
			quotient := new(big.Rat).Quo(x, y)
			check("/", decimal.Div, quotient)
			whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			check("mod", decimal.Mod, whole.Sub(x, whole.Mul(whole, y)))
		}
		if got := decimal.Cmp(a, b); got != x.Cmp(y) {
			t.Fatalf("Cmp(%s, %s) = %d", a, b, got)
		}
		scale := r.IntN(22)
		want, _ := value.ParseNumber(x.FloatString(scale)) // It rounds half away from zero too.
		if got, err := decimal.Round(a, scale, decimal.HalfAwayFromZero); err != nil || got != want {
			t.Fatalf("Round(%s, %d) = %s, %v; want %s", a, scale, got, err, want)
		}
	}
}
