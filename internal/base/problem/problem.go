// Package problem is the one description of something that is wrong. Events, the commands, the
// status page, notifications, metrics and alerts are all made from it, so they cannot disagree.
package problem

import (
	"cmp"
	"slices"
	"time"
)

// Kind says what a problem is about. Kinds are API.
type Kind string

// The kinds.
const (
	Reading     Kind = "reading"
	Address     Kind = "address"
	Provider    Kind = "provider"
	Zone        Kind = "zone"
	Issuer      Kind = "issuer"
	Certificate Kind = "certificate"
	Object      Kind = "object"
	Name        Kind = "name"
)

// causesFirst orders the kinds so that each comes before those whose failures it can cause.
var causesFirst = []Kind{Reading, Address, Provider, Zone, Issuer, Certificate, Object, Name}

// Severity says whether a problem needs someone.
type Severity string

const (
	// Error is something that does not work, or will stop working.
	Error Severity = "error"
	// Warning is something that works, though perhaps not as it was meant to.
	Warning Severity = "warning"
)

// Problem is one thing that is wrong now. Field names are API.
type Problem struct {
	Kind Kind `json:"kind"`
	// Name identifies it among those of its kind: a DNS name, NAMESPACE/NAME, a provider or an address family.
	Name string `json:"name"`
	// Object is the object that has the event, if there is one: "Service default/web".
	Object   string   `json:"object,omitempty"`
	Provider string   `json:"provider,omitempty"`
	Severity Severity `json:"severity,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	// Message gives the cause.
	Message string `json:"message,omitempty"`
	// Remedy says what to do about any problem with this reason.
	Remedy string `json:"remedy,omitempty"`
	// Since is when it began or, if that is not stored, when this process first saw it.
	Since time.Time `json:"since,omitzero"`
}

// New makes a problem with the severity and the remedy of its reason.
func New(kind Kind, name, reason, message string) Problem {
	return Problem{Kind: kind, Name: name, Severity: SeverityOf(reason), Reason: reason, Message: message, Remedy: RemedyFor(reason)}
}

// OnObject is New for a problem of a Kubernetes object, whose namespace may be empty.
func OnObject(objectKind, namespace, name, reason, message string) Problem {
	if namespace != "" {
		name = namespace + "/" + name
	}
	p := New(Object, name, reason, message)
	switch p.Object = objectKind + " " + name; objectKind {
	case "Certificate":
		p.Kind = Certificate
	case "Issuer", "ClusterIssuer":
		p.Kind = Issuer
	case "DNSProvider":
		p.Kind = Provider
	}
	return p
}

// Subject says in words what has the problem.
func (p Problem) Subject() string {
	switch {
	case p.Kind == Reading:
		return "not read"
	case p.Kind == Address:
		return p.Name + " address"
	case p.Kind == Provider:
		return "provider " + p.Name
	case p.Kind == Zone:
		return "zone " + p.Name + " at " + p.Provider
	case p.Kind == Name && p.Provider != "":
		return p.Name + " (" + p.Object + " at " + p.Provider + ")"
	case p.Kind == Name:
		return p.Name + " (" + p.Object + ")"
	}
	return p.Object
}

// Compare puts errors before warnings, and causes before their effects.
func Compare(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), slices.Index(causesFirst, a.Kind)-slices.Index(causesFirst, b.Kind),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
}

// Class is what problems are counted by.
type Class struct {
	Reason   string
	Severity Severity
}
