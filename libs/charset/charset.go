// Package charset knows Oracle's database character sets, and reads users' text files in their encoding.
package charset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// Charset is an encoding of text. The zero Charset is UTF-8.
type Charset struct {
	name     string
	encoding encoding.Encoding
}

var ianaNames = map[string]string{
	"AL32UTF8": "UTF-8", "UTF8": "UTF-8", "US7ASCII": "US-ASCII", "AL16UTF16": "UTF-16BE",
	"ZHS16GBK": "GBK", "ZHS16CGB231280": "GBK", "ZHS32GB18030": "GB18030", "ZHT16BIG5": "Big5", "ZHT16MSWIN950": "Big5",
	"JA16SJIS": "Shift_JIS", "JA16SJISTILDE": "Shift_JIS", "JA16EUC": "EUC-JP", "JA16EUCTILDE": "EUC-JP",
	"KO16MSWIN949": "EUC-KR", "KO16KSC5601": "EUC-KR", "TH8TISASCII": "windows-874", "VN8MSWIN1258": "windows-1258",
	"WE8ISO8859P1": "ISO-8859-1", "EE8ISO8859P2": "ISO-8859-2", "CL8ISO8859P5": "ISO-8859-5",
	"AR8ISO8859P6": "ISO-8859-6", "EL8ISO8859P7": "ISO-8859-7", "IW8ISO8859P8": "ISO-8859-8",
	"WE8ISO8859P9": "ISO-8859-9", "WE8ISO8859P15": "ISO-8859-15",
	"EE8MSWIN1250": "windows-1250", "CL8MSWIN1251": "windows-1251", "WE8MSWIN1252": "windows-1252",
	"EL8MSWIN1253": "windows-1253", "TR8MSWIN1254": "windows-1254", "IW8MSWIN1255": "windows-1255",
	"AR8MSWIN1256": "windows-1256", "BLT8MSWIN1257": "windows-1257",
}

// Oracle returns the database character set of that name. The empty name is AL32UTF8.
func Oracle(name string) (Charset, error) {
	iana, known := ianaNames[strings.ToUpper(name)]
	if !known && name != "" {
		return Charset{}, fmt.Errorf("unknown Oracle character set %q; use one of %s",
			name, strings.Join(slices.Sorted(maps.Keys(ianaNames)), ", "))
	}
	return IANA(iana)
}

// IANA returns the encoding of that name, in any case. The empty name is UTF-8.
func IANA(name string) (Charset, error) {
	if name == "" || strings.EqualFold(name, "UTF-8") || strings.EqualFold(name, "UTF8") {
		return Charset{}, nil
	}
	if strings.EqualFold(name, "GB2312") { // As on Windows and the web, it stands for its superset.
		name = "GBK"
	}
	found, err := ianaindex.IANA.Encoding(name)
	if err != nil || found == nil {
		return Charset{}, fmt.Errorf("unknown encoding %q; use an IANA name such as UTF-8, GBK or GB18030", name)
	}
	return Charset{name: strings.ToUpper(name), encoding: found}, nil
}

// IsUTF8 reports whether text needs no conversion.
func (c Charset) IsUTF8() bool { return c.encoding == nil }

// Encoding returns the converter to and from UTF-8.
func (c Charset) Encoding() encoding.Encoding {
	if c.IsUTF8() {
		return unicode.UTF8
	}
	return c.encoding
}

// String returns the IANA name.
func (c Charset) String() string {
	if c.IsUTF8() {
		return "UTF-8"
	}
	return c.name
}
