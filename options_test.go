package polite_test

import (
	"net/url"
	"testing"

	"github.com/polite/polite"
)

func TestByDomain(t *testing.T) {
	for host, want := range map[string]string{
		"a.b.Shop.co.uk.:8443": "shop.co.uk",
		"ann.github.io":        "ann.github.io",
		"www.bücher.de":        "xn--bcher-kva.de",
		"co.uk":                "co.uk",
		"localhost:80":         "localhost",
		"192.0.2.7:81":         "192.0.2.7",
		"[2001:DB8:0::1]:81":   "2001:db8::1",
	} {
		if got := polite.ByDomain(&url.URL{Host: host}); got != want {
			t.Errorf("ByDomain(%s) = %s, want %s", host, got, want)
		}
	}
}
