package origin

import "testing"

func TestHost(t *testing.T) {
	for hostport, want := range map[string]string{
		"a.test": "a.test", "A.test.:443": "a.test", "a.test:0443": "a.test", "a.test:": "a.test", "a.test:80": "a.test:80",
		"a.test:8443": "a.test:8443", "a.test.:8443": "a.test:8443", "a.test:08443": "a.test:8443", "BÜCHER.test。": "xn--bcher-kva.test",
		"[0:0::1]:443": "[::1]", "[::A]:81": "[::a]:81", "": "", ":8443": "", ".": "",
	} {
		if got := Host("https", hostport); got != want {
			t.Errorf("Host(%q) = %q, want %q", hostport, got, want)
		}
	}
}

func TestIsLocal(t *testing.T) {
	for _, host := range []string{
		"LocalHost.:80", "a.localhost", "127.9.9.9", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1", "0.0.0.0",
		"[::1]", "[::]", "[fd00::1]", "[fe80::1%eth0]", "[::ffff:10.0.0.1]", "2130706433", "0x7f.1", "0x7f000001", "１２７.0.0.1",
	} {
		if !isLocal(host) {
			t.Errorf("%s passes as public", host)
		}
	}
	for _, host := range []string{"a.test", "localhost.a.test", "10.a.test", "203.0.113.1", "[2001:db8::1]"} {
		if isLocal(host) {
			t.Errorf("%s passes as local", host)
		}
	}
}
