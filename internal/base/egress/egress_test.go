package egress

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
)

// The addresses are only compared: nothing connects to them.
func TestNoMetadata(t *testing.T) {
	for text, refused := range map[string]bool{
		"169.254.169.254": true, "169.254.170.2": true, "::ffff:169.254.169.254": true, "64:ff9b::a9fe:a9fe": true, "fe80::1%eth0": true,
		"fd00:ec2::254": true, "fd20:ce::254": true, "100.100.100.200": true, "168.63.129.16": true, "192.0.0.192": true,
		"10.0.0.1": false, "127.0.0.1": false, "192.0.2.1": false, "fd00::1": false, "64:ff9b::c000:201": false,
	} {
		if err := NoMetadata(netip.MustParseAddr(text)); (err != nil) != refused {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestARuleHoldsBehindARedirect(t *testing.T) {
	forbidden := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	defer forbidden.Close()
	allowed := httptest.NewServer(http.RedirectHandler(forbidden.URL, http.StatusFound))
	defer allowed.Close()
	refusal, dialed := errors.New("refused"), 0
	onlyTheFirst := Rule(func(netip.Addr) error {
		if dialed++; dialed > 1 {
			return refusal
		}
		return nil
	})
	response, err := (&http.Client{Transport: onlyTheFirst.Transport(nil)}).Get(allowed.URL)
	if err == nil {
		_ = response.Body.Close()
	}
	if !errors.Is(err, refusal) || !errors.Is(onlyTheFirst.CheckHost(t.Context(), "127.0.0.1"), refusal) {
		t.Errorf("got %v", err)
	}
}
