package avro

import (
	"encoding/binary"
	"math/big"
	"math/bits"

	"github.com/cockroachdb/apd/v3"

	"github.com/redoflow/redoflow/libs/value"
)

// appendUnscaled writes v * 10^scale, which must be whole, as bytes in big-endian two's complement.
func appendUnscaled(dst []byte, v value.Value, scale int) []byte {
	n, own, fits := v.Compact()
	for ; fits && own < scale; own++ {
		fits = n > -9e17 && n < 9e17
		n *= 10
	}
	if !fits {
		return appendWideUnscaled(dst, v, scale)
	}
	size := bits.Len64(uint64(n^(n>>63)))/8 + 1
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(n))
	return append(append(dst, byte(2*size)), all[8-size:]...)
}

func appendWideUnscaled(dst []byte, v value.Value, scale int) []byte {
	d := v.SetDecimal(new(apd.Decimal))
	n := d.Coeff.MathBigInt()
	n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)+int64(d.Exponent)), nil))
	size := n.BitLen()/8 + 1
	if d.Negative {
		n.Sub(wrapOf(size), n)
	}
	return append(binary.AppendVarint(dst, int64(size)), n.FillBytes(make([]byte, size))...)
}

// wrapOf returns the number at which two's complement of that many bytes wraps.
func wrapOf(size int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*size)) }

func readUnscaled(in *cursor, scale int64) value.Value {
	const largestScale, mostBytes = 170, 160
	digits := in.text()
	if !in.require(digits != "" && len(digits) <= mostBytes && scale >= 0 && scale <= largestScale) {
		return value.Null()
	}
	if len(digits) <= 8 {
		n := int64(int8(digits[0]))
		for i := 1; i < len(digits); i++ {
			n = n<<8 | int64(digits[i])
		}
		return value.Decimal(n, int(scale))
	}
	n := new(big.Int).SetBytes([]byte(digits))
	if int8(digits[0]) < 0 {
		n.Sub(n, wrapOf(len(digits)))
	}
	v, err := value.FromDecimal(apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n), int32(-scale)))
	in.require(err == nil)
	return v
}
