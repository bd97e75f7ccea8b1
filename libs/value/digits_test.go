package value

import (
	"strconv"
	"strings"
	"testing"
)

func TestDigitsAroundEveryPowerOfTwoAndTen(t *testing.T) {
	for _, base := range []int64{2, 10} {
		for power := int64(1); power <= compactLimit/base; {
			power *= base
			for _, n := range []int64{power - 1, power, 1 - power, -power, 0} {
				want := len(strings.TrimLeft(strconv.FormatInt(n, 10), "-0"))
				if got, _ := Int(n).Digits(); got != want {
					t.Errorf("%d has %d digits, want %d", n, got, want)
				}
			}
		}
	}
}
