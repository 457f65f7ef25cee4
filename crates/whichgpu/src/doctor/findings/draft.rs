//! What a check gives, and the pass that turns drafts into findings.

use std::collections::HashSet;

use crate::{Finding, FindingCode, Gpu, Severity, facts::backend::Backend};

/// Something wrong that more than one check can notice, and that the user should hear of once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Problem {
    /// The GPU in this row cannot be used through this backend.
    Unreachable(usize, Backend),
    /// The GPU in this row is integrated and is taken for discrete, or the reverse.
    WrongKind(usize),
    /// Vulkan has only a software renderer.
    OnlySoftware,
    /// The runtime has no model working on a GPU.
    NoGpuInUse,
    /// The runtime says why it left a GPU out.
    GpuRefused,
}

/// The GPU in this row cannot be used through any backend.
pub fn wholly_unreachable(row: usize) -> [Problem; Backend::ALL.len()] {
    Backend::ALL.map(|backend| Problem::Unreachable(row, backend))
}

pub fn warning_if(condition: bool) -> Severity {
    if condition { Severity::Warning } else { Severity::Info }
}

pub fn error_if(condition: bool) -> Severity {
    if condition { Severity::Error } else { Severity::Warning }
}

/// A finding, with how it relates to those of other checks.
#[derive(Default)]
pub struct Draft {
    finding: Option<Finding>,
    cause_of: Vec<Problem>,
    symptom_of: Vec<Problem>,
    merge_key: Option<usize>,
}

impl Draft {
    pub fn new(
        code: FindingCode,
        severity: Severity,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        let finding =
            Finding { code, severity, gpu: None, message: message.into(), fix: fix.into() };
        Self { finding: Some(finding), ..Self::default() }
    }

    /// Explains problems that the user brought about on purpose, and reports nothing.
    pub fn intended(problems: impl IntoIterator<Item = Problem>) -> Self {
        Self::default().cause_of(problems)
    }

    pub fn about(mut self, gpu: &Gpu) -> Self {
        self.finding.iter_mut().for_each(|finding| finding.gpu = Some(gpu.id.clone()));
        self
    }

    /// Later checks need not report the symptoms of these problems.
    pub fn cause_of(mut self, problems: impl IntoIterator<Item = Problem>) -> Self {
        self.cause_of.extend(problems);
        self
    }

    /// It is dropped if an earlier check found the cause of any of these problems.
    pub fn symptom_of(mut self, problems: impl IntoIterator<Item = Problem>) -> Self {
        self.symptom_of.extend(problems);
        self
    }

    /// Both a symptom and a cause: it explains the problem, unless an earlier check already has.
    pub fn first_to_explain(self, problem: Problem) -> Self {
        self.symptom_of([problem]).cause_of([problem])
    }

    /// Neighbouring drafts that share a key become one finding: the most severe of those that are
    /// not dropped. A fault that hits several GPUs thus gives a draft for each, and one finding.
    pub fn merged_by(self, key: usize) -> Self {
        Self { merge_key: Some(key), ..self }
    }
}

/// Takes each check's drafts in turn, and drops the symptoms that earlier checks have explained.
#[derive(Default)]
pub struct Sieve {
    explained: HashSet<Problem>,
    findings: Vec<Finding>,
}

impl Sieve {
    /// The drafts of one check never silence each other.
    pub fn add(&mut self, mut drafts: Vec<Draft>) {
        drafts.retain(|draft| !draft.symptom_of.iter().any(|it| self.explained.contains(it)));
        self.explained.extend(drafts.iter().flat_map(|it| &it.cause_of));
        let groups = drafts.chunk_by(|a, b| a.merge_key.is_some() && a.merge_key == b.merge_key);
        self.findings.extend(groups.filter_map(merge));
    }

    /// The most severe first, and among equals those that say where the model is.
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.findings.sort_by_key(|finding| (finding.severity, !is_about_the_model(finding)));
        self.findings
    }
}

pub fn is_about_the_model(finding: &Finding) -> bool {
    matches!(
        finding.code,
        FindingCode::ModelOnCpu | FindingCode::PartialOffload | FindingCode::OutOfMemory
    )
}

/// The most severe of the group. It names a GPU only if the group concerns just that one.
fn merge(group: &[Draft]) -> Option<Finding> {
    let findings = group.iter().filter_map(|it| it.finding.as_ref());
    let mut gpus = findings.clone().filter_map(|finding| finding.gpu.as_ref());
    let gpu = gpus.next().filter(|&first| gpus.all(|other| other == first)).cloned();
    Some(Finding { gpu, ..findings.min_by_key(|finding| finding.severity)?.clone() })
}

#[cfg(test)]
mod tests {
    use super::{Backend, Draft, FindingCode, Problem, Severity, Sieve};

    const FIRST: Problem = Problem::Unreachable(0, Backend::Vulkan);
    const SECOND: Problem = Problem::Unreachable(1, Backend::Vulkan);

    fn draft(severity: Severity, message: &str) -> Draft {
        Draft::new(FindingCode::VulkanDriverFailed, severity, message, "")
    }

    fn sift<const N: usize>(checks: [Vec<Draft>; N]) -> Vec<String> {
        let mut sieve = Sieve::default();
        checks.into_iter().for_each(|drafts| sieve.add(drafts));
        sieve.into_findings().into_iter().map(|it| it.message).collect()
    }

    #[test]
    fn only_a_kept_draft_of_an_earlier_check_silences_a_symptom() {
        let info = |message| draft(Severity::Info, message);
        let kept = sift([
            vec![info("cause").first_to_explain(FIRST), info("sibling").first_to_explain(FIRST)],
            vec![info("dropped").symptom_of([FIRST]).cause_of([SECOND])],
            vec![info("unexplained").symptom_of([SECOND])],
        ]);
        assert_eq!(kept, ["cause", "sibling", "unexplained"]);
    }

    #[test]
    fn merged_drafts_give_the_most_severe_that_is_left() {
        let shared = vec![
            draft(Severity::Info, "mild").merged_by(0),
            draft(Severity::Error, "explained").symptom_of([FIRST]).merged_by(0),
            draft(Severity::Warning, "worst left").symptom_of([SECOND]).merged_by(0),
            draft(Severity::Info, "another fault").merged_by(1),
        ];
        assert_eq!(sift([vec![Draft::intended([FIRST])], shared]), ["worst left", "another fault"]);
    }
}
