//go:build unix

package main

import (
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/polite/polite/internal/localserver"
)

func TestRunIsTheProgram(t *testing.T) {
	const silent = "polite: no request came through the proxy"
	for _, try := range []struct {
		args []string
		want outcome // of whose stderr only the start counts
	}{
		{[]string{"run", "sh", "-c", `cat; echo "$@" >&2; exit 7`, "sh", "--help", "--agent"}, outcome{7, "input", "--help --agent\n" + silent}},
		{[]string{"--agent", "run", "run", "--", "echo", "fetch"}, outcome{0, "fetch\n", silent}},
		{[]string{"run", "sh", "-c", "kill -9 $$"}, outcome{137, "", silent}},
		{[]string{"run", "no-such-program"}, outcome{127, "", `polite: exec: "no-such-program"`}},
	} {
		got := runProcess(t, "input", nil, try.args...)
		if got.status != try.want.status || got.stdout != try.want.stdout || !strings.HasPrefix(got.stderr, try.want.stderr) {
			t.Errorf("%q: got %+v", try.args, got)
		}
	}
}

func TestRunPassesSignalsOnAndRemovesItsFiles(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if sig == syscall.SIGHUP && signal.Ignored(sig) { // as under nohup
			continue
		}
		temp := t.TempDir()
		p := startProcess(t, newProcess(t, []string{"TMPDIR=" + temp}, "run", "sh", "-c", `echo "$SSL_CERT_FILE"; exec sleep 60`))
		if _, err := os.Stat(p.first); err != nil || !strings.HasPrefix(p.first, temp) {
			t.Errorf("the bundle is %s: %v", p.first, err)
		}
		status := p.stop(sig)
		if left, _ := os.ReadDir(temp); status != 128+int(sig) || len(left) != 0 {
			t.Errorf("%v: exit %d, and it left %v", sig, status, left)
		}
	}
}

func TestRunWritesNoKey(t *testing.T) {
	got := runProcess(t, "", []string{"TMPDIR=" + t.TempDir()}, "run", "sh", "-c", `find "$TMPDIR" "$HOME" -type f -exec cat {} +`)
	if !strings.Contains(got.stdout, "CERTIFICATE") || strings.Contains(got.stdout, "PRIVATE KEY") {
		t.Errorf("its files hold %.2000s", got.stdout)
	}
}

// Python plays the terminal. A Ctrl-C there reaches the program by itself, so ours would be its second.
func TestRunInATerminalKeepsSIGINTToItself(t *testing.T) {
	localserver.Need(t, "python3")
	const terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
	const program = `trap 'echo interrupted' INT; trap 'echo ended; exit' TERM
		kill -INT $PPID; sleep 0.2; kill -TERM $PPID; while :; do sleep 0.1; done`
	got := runProcess(t, "", nil, "run", "python3", "-c", terminal, newProcess(t, nil).Path, "run", "sh", "-c", program)
	if !strings.HasPrefix(got.stdout, "ended") {
		t.Errorf("got %+v", got)
	}
}

// realClients are shell commands that print the page at $URL, or fail.
var realClients = map[string]string{
	"curl": `curl -fsS "$URL"`,
	"wget": `wget -qO- --tries 1 "$URL"`,
	"python3": `python3 -c 'import os, ssl, urllib.request as u
tls = ssl.create_default_context()
tls.verify_flags |= ssl.VERIFY_X509_STRICT # the default since 3.13
print(u.urlopen(os.environ["URL"], context=tls).read().decode(), end="")'`,
}

func TestRealClientsObey(t *testing.T) {
	for program, get := range realClients {
		t.Run(program, func(t *testing.T) {
			localserver.Need(t, program)
			site, plain := serveSecurely(t), serve(t, 200, testRobots, nil)
			env := append([]string{"PLAIN=" + plain, "no_proxy=127.0.0.1", "NO_PROXY=*", "WGETRC=" + writeFile(t, "use_proxy = off\nno_proxy = 127.0.0.1\n")}, site.env...)
			got := runProcess(t, "", env, "run", "sh", "-c", `
				for URL in $PLAIN/yes $PLAIN/no $SITE/yes $SITE/no $SITE/busy $SITE/later; do
					export URL; `+get+` 2>/dev/null || printf refused; printf " "
				done`)
			const summary = "polite: 6 requests: 3 relayed, 2 disallowed, 1 deferred; 1 URL refused for later and not fetched since\n"
			if got.stdout != "/yes refused ok refused refused refused " || len(site.pages()) != 2 || strings.Count(got.stderr, "\n") != 4 ||
				!strings.Contains(got.stderr, "disallowed 403 GET "+site.url+"/no") || !strings.HasSuffix(got.stderr, summary) {
				t.Errorf("the site got %d pages, and we %+v", len(site.pages()), got)
			}
		})
	}
}

func TestRealClientsShareOnePace(t *testing.T) {
	site, script := serveSecurely(t), "export URL=$SITE; "
	for program, get := range realClients {
		localserver.Need(t, program)
		script += get + " & " + get + " & "
	}
	start := time.Now()
	got := runProcess(t, "", site.env, "run", "--min-delay", "0.4", "sh", "-c", script+"wait")
	if got.stdout != "okokokokokok" {
		t.Errorf("got %+v", got)
	}
	for i, at := range site.pages() { // A slow machine can only make a page later.
		if at.Sub(start) < time.Duration(i)*400*time.Millisecond {
			t.Errorf("page %d came after %v", i, at.Sub(start))
		}
	}
}

func TestRunWarnsOfAClientThatDoesntTrustIt(t *testing.T) {
	for program, get := range realClients {
		t.Run(program, func(t *testing.T) {
			localserver.Need(t, program)
			site := serveSecurely(t)
			got := runProcess(t, "", site.env, "run", "sh", "-c", "unset SSL_CERT_FILE CURL_CA_BUNDLE WGETRC; export URL=$SITE; "+get)
			if got.status == 0 || !strings.Contains(got.stderr, "doesn't trust the proxy's CA") || strings.Contains(got.stderr, "no request") {
				t.Errorf("got %+v", got)
			}
		})
	}
}
