// What an SM proves to the other SMs before they share their state with it.
#pragma once

#include "config/config.hpp"

namespace weft::config {

enum class Trust {
  election,  // nothing, as no key is set: any root host could rewrite the fabric anyway
  keys,      // the M_Key and SM_Key, which polls give away, so nothing may widen access
  secret,
};

inline Trust trust_of(const Keys& keys) {
  if (!keys.secret.empty()) return Trust::secret;
  // 0 is no key, and 1 is everyone's default.
  return keys.m_key != 0 || keys.sm_key > 1 || keys.sa_key > 1 ? Trust::keys : Trust::election;
}

}  // namespace weft::config
