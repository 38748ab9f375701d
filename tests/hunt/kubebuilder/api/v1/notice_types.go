package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type NoticeSpec struct {
	Text string `json:"text"`
	// How many ConfigMaps hold the text. The mutating webhook sets it to 1 if it is absent.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3
	Copies *int `json:"copies,omitempty"`
	// The validating webhook refuses a change to it.
	// +kubebuilder:validation:Enum=staff;public
	Audience string `json:"audience,omitempty"`
	// Added to the text.
	Signature *string `json:"signature,omitempty"`
}

type NoticeStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:subresource:status
type Notice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              NoticeSpec `json:"spec"`
	// +optional
	Status NoticeStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true
type NoticeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Notice `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(SchemeGroupVersion, &Notice{}, &NoticeList{})
		return nil
	})
}
