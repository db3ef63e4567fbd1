//! Derives, from a function's compilation settings, the [`Target`]s for which each nest gets a version.

use std::collections::BTreeSet;

use super::refusal::Result;
use super::target::LibraryCalls;
use super::{Options, Refusal, SourceLocation, Target};

#[derive(Clone, Debug, Default)]
pub struct Platform {
    pub triple: String,
    pub has_narrow_pointers: bool,
    pub processor: String,
    /// The processor to tune for, or empty.
    pub tuning: String,
    /// The features that were explicitly enabled or disabled, as in `+sse2,-avx`.
    pub feature_flags: String,
    /// All enabled features, including implied ones.
    pub features: BTreeSet<String>,
    pub preferred_vector_bits: Option<i64>,
    /// False for a freestanding build.
    pub has_library: bool,
    pub library_calls: LibraryCalls,
    /// Whether the code model is `tiny` or `kernel`, which leave no room for the scratch pool.
    pub has_restricted_code_model: bool,
    /// Whether the compiler supports inline assembly, which the run-time detection of processor features needs.
    pub has_assembler: bool,
}

/// An instruction set extension that the program detects at run time. Each variant includes the previous ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Extension {
    #[strum(to_string = "AVX2")]
    Avx2 = 1,
    #[strum(to_string = "AVX-512")]
    Avx512 = 2,
}

impl Extension {
    pub fn list_features(self) -> &'static [&'static str] {
        match self {
            Self::Avx2 => &["avx2"],
            Self::Avx512 => &["avx2", "avx512f", "avx512vl", "avx512bw", "avx512dq"],
        }
    }
}

/// Processor name prefixes, with the per-core sizes of the L1 data cache and the L2 cache in KiB. The first match
/// applies.
const CACHE_SIZES: &[(&[&str], i64, i64)] = &[
    (&["znver1", "znver2", "znver3"], 32, 512),
    (&["znver4", "skylake-avx512", "skx", "cascadelake", "cooperlake"], 32, 1024),
    (&["znver"], 48, 1024),
    (&["nehalem", "westmere", "sandybridge", "ivybridge", "haswell", "broadwell", "skylake", "cannonlake"], 32, 256),
    (&["icelake-client", "rocketlake"], 48, 512),
    (&["icelake-server", "tigerlake", "alderlake"], 48, 1280),
    (&["raptorlake", "meteorlake", "arrowlake", "lunarlake", "pantherlake"], 48, 2048),
    (&["sapphirerapids", "emeraldrapids", "graniterapids"], 48, 2048),
    (&["neoverse-n", "neoverse-v", "cortex-x", "grace"], 64, 1024),
    (&["ampere1"], 64, 2048),
    (&["apple-m"], 128, 3072),
    (&["cortex-a76", "cortex-a77", "cortex-a78"], 64, 256),
    (&["cortex-a53", "cortex-a55", "cortex-a57", "cortex-a72"], 32, 256),
];

impl Platform {
    /// Returns the target of each version: the baseline first, then the extensions by increasing vector width.
    pub fn list_versions(&self, options: &Options) -> Result<Vec<(Option<Extension>, Target)>> {
        let baseline = self.get_baseline_target()?;
        let (is_hosted, has_scratch_memory, library_calls) =
            (self.is_hosted(), baseline.has_scratch_memory, self.library_calls);
        let extended = self.list_extensions(options).into_iter().map(|extension| {
            let target = if extension == Extension::Avx2 { Target::AVX2 } else { Target::AVX512 };
            // The baseline has no fused multiply-add, and every version must produce the baseline's results.
            (Some(extension), Target { fused_multiply_add: false, ..target })
        });
        Ok([(None, baseline)]
            .into_iter()
            .chain(extended)
            .map(|(extension, target)| {
                (
                    extension,
                    self.apply_tuning(Target { is_hosted, has_scratch_memory, library_calls, ..target }, options),
                )
            })
            .collect())
    }

    pub fn is_x86(&self) -> bool {
        self.triple.starts_with("x86_64")
    }

    fn has_feature(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }

    /// Returns true for a Linux process with a C library. Android is excluded because it lacks `__errno_location`,
    /// through which threads access `errno`.
    fn is_hosted(&self) -> bool {
        self.has_library && self.triple.contains("-linux") && !self.triple.contains("android")
    }

    pub fn get_baseline_target(&self) -> Result<Target> {
        let refuse = |reason| Err(Refusal::unsupported(reason, &SourceLocation::default()));
        let is_arm = ["aarch64-", "arm64-"].iter().any(|prefix| self.triple.starts_with(prefix));
        let is_unsupported_os = ["windows", "uefi"].iter().any(|part| self.triple.contains(part));
        let target = match () {
            () if self.has_narrow_pointers => {
                return refuse("a target with pointers of 32 bits is not supported".into());
            }
            () if self.triple.is_empty() => Target::SSE2,
            () if is_unsupported_os || !(is_arm || self.is_x86()) => {
                return refuse(format!(
                    "the target '{}' is not supported; x86-64 and AArch64 Unix systems are",
                    self.triple
                ));
            }
            () if self.has_feature("neon") => Target::NEON,
            () if !self.has_feature("sse2") || self.has_feature("soft-float") => {
                return refuse("the build turns vector instructions off".into());
            }
            () if self.has_feature("avx512vl") => Target::AVX512,
            () if self.has_feature("avx") => {
                Target { fused_multiply_add: self.has_feature("fma") || self.has_feature("fma4"), ..Target::AVX2 }
            }
            () => Target::SSE2,
        };
        let widths = [("avx512bw", 64), ("avx2", 32), ("sse2", 16)];
        let pair_product_bytes =
            widths.iter().find(|(feature, _)| self.has_feature(feature)).map_or(0, |&(_, bytes)| bytes);
        let has_scratch_memory = self.triple.contains("-linux") && !self.has_restricted_code_model;
        let has_positional_min_max = target.has_positional_min_max && !self.has_feature("avx10.2");
        Ok(Target { has_positional_min_max, pair_product_bytes, has_scratch_memory, ..target })
    }

    fn list_extensions(&self, options: &Options) -> Vec<Extension> {
        let is_generic =
            self.is_x86() && ["x86-64", "x86-64-v2"].contains(&self.processor.as_str()) && !self.has_feature("avx");
        if !is_generic || !self.is_hosted() || !self.has_assembler || options.no_dispatch {
            return Vec::new();
        }
        let implied = ["sse3", "ssse3", "sse4.1", "sse4.2", "avx"];
        let is_disabled =
            |feature: &&str| self.feature_flags.split(',').any(|flag| flag.strip_prefix('-') == Some(feature));
        let is_allowed = |extension: &Extension| {
            let (extra_features, bits): (&[_], _) =
                if *extension == Extension::Avx2 { (&[], 256) } else { (&["fma", "f16c"], 512) };
            !implied.iter().chain(extension.list_features()).chain(extra_features).any(is_disabled)
                && self.preferred_vector_bits.is_none_or(|preferred| preferred >= bits)
        };
        [Extension::Avx2, Extension::Avx512].into_iter().filter(is_allowed).collect()
    }

    fn apply_tuning(&self, mut target: Target, options: &Options) -> Target {
        let get_cache_sizes = |name: &String| {
            CACHE_SIZES.iter().find(|(prefixes, ..)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        };
        if let Some((_, l1_kib, l2_kib)) = get_cache_sizes(&self.tuning).or(get_cache_sizes(&self.processor)) {
            (target.l1_bytes, target.l2_bytes) = (l1_kib << 10, l2_kib << 10);
        }
        let preferred = self.preferred_vector_bits.map_or(i64::MAX, |bits| 1 << (bits / 8).max(16).ilog2());
        Target {
            vector_bytes: target.vector_bytes.min(preferred),
            l1_bytes: options.l1_bytes.unwrap_or(target.l1_bytes),
            l2_bytes: options.l2_bytes.unwrap_or(target.l2_bytes),
            ..target
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_platform(triple: &str, processor: &str, features: &str, feature_flags: &str) -> Platform {
        let features = features.split(' ').map(String::from).collect();
        let (triple, processor, feature_flags) = (triple.into(), processor.into(), feature_flags.into());
        Platform {
            triple,
            processor,
            features,
            feature_flags,
            has_library: true,
            has_assembler: true,
            ..Platform::default()
        }
    }

    fn list_vector_bytes(platform: &Platform, options: &str) -> Vec<i64> {
        let versions = platform.list_versions(&options.parse().unwrap()).unwrap();
        versions.iter().map(|(_, target)| target.vector_bytes).collect()
    }

    #[test]
    fn generic_build_gets_every_enabled_version() {
        let generic = |feature_flags| build_platform("x86_64-pc-linux-gnu", "x86-64", "sse2", feature_flags);
        assert_eq!(list_vector_bytes(&generic("+sse2"), ""), [16, 32, 64]);
        assert_eq!(list_vector_bytes(&generic("+sse2,-avx512f"), ""), [16, 32]);
        assert_eq!(list_vector_bytes(&generic("-avx"), ""), [16]);
        assert_eq!(list_vector_bytes(&generic(""), "no-dispatch"), [16]);
        assert_eq!(list_vector_bytes(&Platform { has_library: false, ..generic("") }, ""), [16]);
        assert_eq!(list_vector_bytes(&Platform { preferred_vector_bits: Some(256), ..generic("") }, ""), [16, 32]);
        assert!(
            generic("")
                .list_versions(&Options::default())
                .unwrap()
                .iter()
                .all(|(_, target)| !target.fused_multiply_add)
        );
    }

    #[test]
    fn cache_sizes_prefer_options_then_tuning_then_processor() {
        let server = build_platform("x86_64-pc-linux-gnu", "skylake-avx512", "sse2 avx avx512vl", "");
        let get_cache_sizes = |platform: &Platform, options: &str| {
            let (_, target) = platform.list_versions(&options.parse().unwrap()).unwrap().remove(0);
            (target.l1_bytes >> 10, target.l2_bytes >> 10)
        };
        assert_eq!(get_cache_sizes(&server, ""), (32, 1024));
        assert_eq!(get_cache_sizes(&server, "l2=2M"), (32, 2048));
        assert_eq!(get_cache_sizes(&Platform { tuning: "znver5".into(), ..server }, ""), (48, 1024));
    }

    #[test]
    fn unsupported_targets_and_scalar_builds_are_rejected() {
        assert_eq!(
            list_vector_bytes(&build_platform("aarch64-unknown-linux-gnu", "generic", "neon sve", ""), ""),
            [16]
        );
        for (triple, features) in [
            ("nvptx64-nvidia-cuda", ""),
            ("i686-pc-linux-gnu", "sse2"),
            ("x86_64-pc-linux-gnu", "x87"),
            ("aarch64_be-unknown-linux-gnu", "neon"),
        ] {
            assert!(build_platform(triple, "", features, "").list_versions(&Options::default()).is_err(), "{triple}");
        }
    }
}
