package oracle

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/sijms/go-ora/v2/configurations"
)

var errMalformedURL = errors.New("the Oracle URL is malformed; write it as oracle://user:password@host:1521/service?OPTION=value, " +
	"and in a password write # as %23, @ as %40, / as %2F, ? as %3F, & as %26, ; as %3B and % as %25")

func parseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Scheme != "oracle" || parsed.Host == "" || leaksPassword(parsed) {
		return nil, errMalformedURL
	}
	if parsed.Port() == "" {
		parsed.Host = net.JoinHostPort(parsed.Hostname(), "1521")
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, errMalformedURL
	}
	for name, values := range options {
		if values[0] == "" { // It may be the rest of a wallet's password.
			return nil, errMalformedURL
		}
		// go-ora takes any other word, such as "yes", for false, and would go on without TLS or without checking the server.
		isSwitch := strings.EqualFold(name, "SSL") || strings.EqualFold(name, "SSL VERIFY")
		if isSwitch && !slices.Contains([]string{"true", "false", "enable", "enabled", "disable", "disabled"}, strings.ToLower(values[0])) {
			return nil, fmt.Errorf("the option %s of the Oracle URL must be true or false", strings.ToUpper(name))
		}
	}
	return parsed, checkOptions(parsed)
}

// leaksPassword reports whether an unescaped character has pushed part of the login into another part of the URL.
func leaksPassword(u *url.URL) bool {
	firstOption, _, _ := strings.Cut(u.RawQuery, "=")
	return u.Fragment != "" || strings.Contains(u.Path+firstOption, "@") || (u.User == nil && strings.Contains(u.RawQuery, "@"))
}

// checkOptions finds now what would otherwise fail each login, and pass for an outage.
func checkOptions(u *url.URL) (err error) {
	defer func() {
		if recover() != nil { // go-ora panics on some wallets that it cannot decrypt.
			err = errors.New("the Oracle wallet cannot be read; check the files in WALLET, and WALLET PASSWORD")
		}
	}()
	if _, err := configurations.ParseConfig(u.String()); err != nil {
		return fmt.Errorf("check the Oracle URL's service, options and wallet: %w", err)
	}
	return nil
}
