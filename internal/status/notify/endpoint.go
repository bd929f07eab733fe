package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/base/text"
)

// MaxEndpoints bounds the URLs of one install.
const MaxEndpoints = 16

// Endpoint is a URL and the format in which it takes messages.
type Endpoint struct {
	// host is the only part that may be shown.
	host   string
	url    secret.Text
	encode func(Message) (body []byte, header http.Header)
}

// commasBetweenURLs makes a space of each comma that comes before a URL. Other commas belong to a URL.
var commasBetweenURLs = strings.NewReplacer(",http", " http", ",ntfy+", " ntfy+", ",slack+", " slack+", ",discord+", " discord+")

// ParseEndpoints reads URLs that are separated by white space or commas. Its errors do not quote them, since they are credentials.
func ParseEndpoints(urls secret.Text) ([]Endpoint, error) {
	var endpoints []Endpoint
	for i, text := range strings.Fields(commasBetweenURLs.Replace(urls.Reveal())) {
		if i == MaxEndpoints {
			return nil, fmt.Errorf("more than %d URLs are named", MaxEndpoints)
		}
		e, err := parseEndpoint(strings.TrimSuffix(text, ","))
		if err != nil {
			return nil, fmt.Errorf("URL %d %w", i+1, err)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

func parseEndpoint(text string) (Endpoint, error) {
	u, err := url.Parse(text)
	if err != nil {
		return Endpoint{}, errors.New("does not parse")
	}
	format, scheme, named := strings.Cut(u.Scheme, "+")
	if !named {
		format, scheme = formatOf(u), u.Scheme
	}
	encode := map[string]func(Message) ([]byte, http.Header){"": asJSON, "ntfy": asNtfy, "slack": asSlack, "discord": asDiscord}[format]
	if encode == nil || scheme != "http" && scheme != "https" || u.Hostname() == "" {
		return Endpoint{}, errors.New("must start with https://, ntfy+https://, slack+https:// or discord+https:// (or the same with http), and name a host")
	}
	u.Scheme = scheme
	return Endpoint{host: u.Host, url: secret.New(u.String()), encode: encode}, nil
}

// formatOf recognises the services that refuse the generic JSON by their host.
func formatOf(u *url.URL) string {
	switch strings.ToLower(u.Hostname()) {
	case "ntfy.sh":
		return "ntfy"
	case "hooks.slack.com":
		return "slack"
	case "discord.com", "ptb.discord.com", "canary.discord.com", "discordapp.com":
		if strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), "/slack") {
			return "slack"
		}
		return "discord"
	}
	return ""
}

func jsonBody(v any) ([]byte, http.Header) {
	body, _ := json.Marshal(v) // Strings, numbers and times always encode.
	return body, http.Header{"Content-Type": {"application/json"}}
}

func asJSON(m Message) ([]byte, http.Header) { return jsonBody(m) }

func asNtfy(m Message) ([]byte, http.Header) {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Title": {mime.BEncoding.Encode("UTF-8", heading(m))}}
	if m.Event.needsPerson() {
		header.Set("Priority", "high")
		header.Set("Tags", "warning")
	}
	return []byte(text.Shorten(m.Text, maxText)), header
}

// Messages quote what tenants wrote, which must not become a link or page a channel.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

func asSlack(m Message) ([]byte, http.Header) {
	return jsonBody(map[string]any{"text": text.Shorten(chatText.Replace(heading(m)+"\n"+m.Text), maxText), "mrkdwn": false})
}

// Discord reads Markdown, and shows HTML entities as they are.
var discordText = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "~", `\~`, "`", "\\`", "|", `\|`, "[", `\[`, "<", `\<`)

// asDiscord cuts the text after escaping it, since Discord refuses more than 2,000 characters.
func asDiscord(m Message) ([]byte, http.Header) {
	const suppressEmbeds = 4
	return jsonBody(map[string]any{
		"content": text.Shorten(discordText.Replace(heading(m)+"\n"+m.Text), maxText), "flags": suppressEmbeds,
		"allowed_mentions": map[string]any{"parse": []string{}},
	})
}

func heading(m Message) string { return m.Title + " (signpost " + m.Owner + ")" }

// client keeps no connection, which would hang once the public address has
// changed, and follows no redirect, which would turn a POST into a GET.
var client = &http.Client{
	Timeout:       10 * time.Second,
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (e Endpoint) post(ctx context.Context, m Message) error {
	body, header := e.encode(m)
	return e.call(ctx, http.MethodPost, body, header)
}

// call ignores the reply's body, which may repeat the URL.
func (e Endpoint) call(ctx context.Context, method string, body []byte, header http.Header) error {
	req, err := http.NewRequestWithContext(ctx, method, e.url.Reveal(), bytes.NewReader(body))
	if err != nil {
		return fault.WithoutURL(err)
	}
	req.Header = header
	req.Header.Set("User-Agent", "signpost")
	resp, err := client.Do(req)
	if err != nil {
		return fault.WithoutURL(err)
	}
	_ = resp.Body.Close()
	switch code := resp.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		return fault.WaitUntil(time.Now().Add(time.Duration(min(seconds, 600))*time.Second), "", "HTTP status %d", code)
	case code >= 500, code == http.StatusRequestTimeout:
		return fmt.Errorf("HTTP status %d", code)
	}
	return fault.NeedsPerson("", "HTTP status %d; check the URL", resp.StatusCode)
}
