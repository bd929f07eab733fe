package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestOnlyLastingProblemsAreToldAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, sent := time.Now(), make(chan string, 100)
		problems := func() (list []Problem) {
			add := func(name string, from, to time.Duration) {
				if now := time.Since(start); now >= from && now < to {
					list = append(list, Problem{Problem: problem.Problem{Kind: "name", Name: name, Message: time.Now().String()}})
				}
			}
			add("blip", 0, 4*time.Minute)
			add("a", 0, 20*time.Minute)
			add("a", 20*time.Minute+30*time.Second, time.Hour) // a retry in between
			add("b", time.Minute, time.Hour)
			add("late", 30*time.Minute, 24*time.Hour)
			return list
		}
		go Watch(t.Context(), 5*time.Minute, problems, func(m Message) { sent <- fmt.Sprint(time.Since(start).Truncate(time.Minute), " ", m.Title) })
		time.Sleep(3 * time.Hour)
		var got []string
		for len(sent) > 0 {
			got = append(got, <-sent)
		}
		want := []string{"5m0s Failing: name a and 1 more", "35m0s Failing: name late", "1h1m0s Recovered: name a and 1 more"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestACertificateKeepsFailingThroughItsRetries(t *testing.T) {
	w, start := watcher{after: 5 * time.Minute, known: map[string]*episode{}}, time.Now()
	web := []problem.Problem{problem.OnObject("Certificate", "default", "web", "OrderFailed", "refused")}
	trying, failed := Problems(nil, web), Problems(web, nil)
	var got []string
	for i, problems := range [][]Problem{trying, trying, trying, failed, trying, trying, failed, trying, nil} {
		failing, recovered := w.update(problems, start.Add(time.Duration(i)*3*time.Minute))
		for _, p := range slices.Concat(failing, recovered) {
			got = append(got, fmt.Sprint(i, p.Reason))
		}
	}
	if want := []string{"5OrderFailed", "8"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALinkAtTheEndOfALongCauseStaysWhole(t *testing.T) {
	link := "https://ca.example/unpause?jwt=" + strings.Repeat("a", 1100)
	m := problemsMessage(Failing, []Problem{{Problem: problem.Problem{Kind: "certificate", Name: "web", Message: strings.Repeat("paused ", 80) + link}}})
	if !strings.Contains(m.Text, link) {
		t.Errorf("got %s", m.Text)
	}
}

func TestTenThousandProblemsMakeOneShortMessage(t *testing.T) {
	m := problemsMessage(Failing, slices.Repeat([]Problem{{Problem: problem.Problem{Kind: "name", Name: "a.example.com", Message: strings.Repeat("é", 5000)}}}, 10000))
	if len(m.Text) > maxText || len(m.Problems) != maxProblems || m.Count != 10000 || !strings.Contains(m.Text, "more; see signpost status") {
		t.Errorf("%d bytes, %d problems of %d: %s", len(m.Text), len(m.Problems), m.Count, m.Text)
	}
}

func TestADeadEndpointDelaysNothingAndGetsTheNewestWhenItIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Hour)
		live, dead := make(chan Message, 1000), make(chan Message, 1000)
		n := New(make([]Endpoint, 2), home, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
		n.queues[0].post = func(_ context.Context, m Message) error {
			if time.Now().Before(back) {
				time.Sleep(client.Timeout)
				return errors.New("timeout")
			}
			dead <- m
			return nil
		}
		n.queues[1].post = func(_ context.Context, m Message) error { live <- m; return nil }
		go n.Run(t.Context())
		for i := range 200 {
			n.Send(Message{Count: i})
			synctest.Wait()
		}
		if len(live) != 200 || time.Until(back) != time.Hour {
			t.Fatalf("the live endpoint has %d messages after %s", len(live), time.Hour-time.Until(back))
		}
		time.Sleep(2 * time.Hour)
		if len(dead) != 1+queueLength || (<-dead).Count != 0 || (<-dead).Count != 200-queueLength {
			t.Errorf("the endpoint that came back has the wrong messages (%d left)", len(dead))
		}
	})
}

type request struct {
	*http.Request
	body string
}

func receiver(t *testing.T, status int) (string, chan request) {
	requests := make(chan request, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r, string(body)}
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, r.URL.String(), status)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), requests
}

func endpoint(t *testing.T, url string) Endpoint {
	t.Helper()
	endpoints, err := ParseEndpoints(secret.New(url))
	if err != nil {
		t.Fatal(err)
	}
	return endpoints[0]
}

func TestEachFormKeepsUsersTextAsText(t *testing.T) {
	host, requests := receiver(t, http.StatusOK)
	post := func(url string, m Message) request {
		t.Helper()
		if err := endpoint(t, url).post(t.Context(), m); err != nil {
			t.Fatal(err)
		}
		return <-requests
	}
	const text = `<!channel> @all [x](http://y) "quoted"`
	m := problemsMessage(Failing, []Problem{{Problem: problem.Problem{Kind: "name", Name: "a\r\nClick: b", Message: text}}})

	var decoded Message
	if r := post("http://"+host, m); json.Unmarshal([]byte(r.body), &decoded) != nil || decoded.Problems[0].Message != text {
		t.Errorf("webhook: %s", r.body)
	}
	r := post("ntfy+http://:token@"+host+"/topic", m)
	title, _ := new(mime.WordDecoder).DecodeHeader(r.Header.Get("Title"))
	if _, token, _ := r.BasicAuth(); token != "token" || title != heading(m) || r.Header.Get("Click") != "" || r.Header.Get("Priority") != "high" || r.body != m.Text {
		t.Errorf("ntfy: %v %s", r.Header, r.body)
	}
	var chat struct{ Text string }
	if r := post("Slack+HTTP://"+host, m); json.Unmarshal([]byte(r.body), &chat) != nil || !strings.Contains(chat.Text, "&lt;!channel&gt; @\u200ball [x]\u200b(") {
		t.Errorf("slack: %s", r.body)
	}
	moved := addressMessage(netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("203.0.113.8"))
	if r := post("http://"+host, moved); !strings.Contains(r.body, `"from":"203.0.113.7","to":"203.0.113.8"`) {
		t.Errorf("webhook: %s", r.body)
	}
}

func TestDiscordGetsContentWithinItsLimit(t *testing.T) {
	m := problemsMessage(Failing, []Problem{{Problem: problem.Problem{Kind: "name", Name: "*.example.com", Message: "[x](http://y) " + strings.Repeat("<&*", 1000)}}})
	for url, field := range map[string]string{"https://discord.com/api/webhooks/1/a": "content", "https://discord.com/api/webhooks/1/a/slack": "text"} {
		body, _ := endpoint(t, url).encode(m)
		var sent map[string]any
		_ = json.Unmarshal(body, &sent)
		if text, _ := sent[field].(string); text == "" || len([]rune(text)) > 2000 || strings.Contains(text, " [x](") {
			t.Errorf("%s gets %d characters in %s: %.200s", url, len([]rune(text)), field, body)
		}
		if field == "content" && !strings.Contains(string(body), `"allowed_mentions":{"parse":[]}`) {
			t.Errorf("mentions are not turned off: %.200s", body)
		}
	}
}

func TestFailuresAreSortedAndNeverShowTheURL(t *testing.T) {
	for status, want := range map[int]fault.Kind{302: fault.Person, 404: fault.Person, 429: fault.Wait, 503: fault.Retry} {
		host, _ := receiver(t, status)
		err := endpoint(t, "http://"+host+"/hunter2").post(t.Context(), Message{})
		if err == nil || fault.Of(err, "").Kind != want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("status %d: %v", status, err)
		}
	}
	closed := "http://" + lab.FreeAddr(t)
	var log bytes.Buffer
	n := New(nil, home, slog.New(slog.NewTextHandler(&log, nil)), prometheus.NewRegistry())
	ctx, stop := context.WithCancel(t.Context())
	beats := 0
	n.Heartbeat(ctx, endpoint(t, closed+"/hunter2?key=hunter2"), time.Millisecond, func() bool {
		if beats++; beats == 2 {
			stop()
		}
		return true
	})
	if !strings.Contains(log.String(), "refused") || strings.Contains(log.String(), "hunter2") {
		t.Errorf("log: %s", &log)
	}
}

func FuzzEndpoints(f *testing.F) {
	for _, text := range []string{"https://ntfy.sh/%s, slack+http://a/%s", "%s", "mail+https://a/%s", "https://a:%s/", "https:///%s", "http://u:%s@a/%%"} {
		f.Add(strings.ReplaceAll(text, "%s", "hunter2"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		endpoints, err := ParseEndpoints(secret.New(text))
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Fatal(err)
		}
		for _, e := range endpoints {
			if e.encode == nil || !strings.HasPrefix(e.url.Reveal(), "http") || strings.ContainsAny(e.host, "/@?") {
				t.Fatalf("%q gives host %q", text, e.host)
			}
		}
	})
}

func home() string { return "home" }

func TestOnlyNewNetworksAreToldAsANewAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, sent := time.Now(), make(chan Message, 10)
		change := func(at time.Duration, from, to string) publicip.Change {
			old, _ := netip.ParseAddr(from)
			return publicip.Change{Time: start.Add(at), From: old, To: netip.MustParseAddr(to)}
		}
		states := []publicip.State{
			{Family: publicip.IPv4, Changes: []publicip.Change{change(-time.Hour, "203.0.113.7", "203.0.113.8")}},
			{Family: publicip.IPv6, Changes: []publicip.Change{change(3, "2001:db8:1::b", "2001:db8:2::b"), change(2, "2001:db8:1::a", "2001:db8:1::b"), change(1, "", "2001:db8:1::a")}},
		}
		go WatchAddress(t.Context(), start, func() []publicip.State { return states }, func(m Message) { sent <- m })
		time.Sleep(time.Minute)
		if n := len(sent); n != 1 || (<-sent).To.String() != "2001:db8:2::b" {
			t.Errorf("%d messages were sent, or the wrong one", n)
		}
	})
}
