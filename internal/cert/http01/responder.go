// Package http01 answers HTTP-01 challenges in this process, and routes the CA's requests to it.
package http01

import (
	"io"
	"net/http"
	"strings"
	"sync"
)

const pathPrefix = "/.well-known/acme-challenge/"

// Responder serves the answers of all open challenges and an empty health check, and nothing else.
type Responder struct {
	mu sync.RWMutex
	// answers are by owner and then token.
	answers map[string]map[string]string
}

// Set replaces one owner's answers, which are by token.
func (r *Responder) Set(owner string, answers map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers == nil {
		r.answers = map[string]map[string]string{}
	}
	if r.answers[owner] = answers; len(answers) == 0 {
		delete(r.answers, owner)
	}
}

func (r *Responder) answer(token string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, answers := range r.answers {
		if answer := answers[token]; answer != "" {
			return answer
		}
	}
	return ""
}

func (r *Responder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/" || request.URL.Path == "/healthz" {
		return // A cloud load balancer sends nothing to a backend that fails its health check.
	}
	token, _ := strings.CutPrefix(request.URL.Path, pathPrefix)
	answer := r.answer(token)
	if answer == "" {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, answer)
}
