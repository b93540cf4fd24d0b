Name:           weft
Version:        0.1.0
Release:        1%{?dist}
Summary:        InfiniBand subnet manager and fabric toolkit
License:        MIT

%if %{defined prebuilt}
# The portable build's tree is packed as it is. Its own libraries are nobody else's business.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global __provides_exclude_from .*
%global __requires_exclude ^lib(fmt|gcc_s|iconv|nettle|spdlog|sqlite3|stdc..|tomlplusplus|z)[.]so
%else
Source0:        weft-%{version}.tar.gz
BuildRequires:  cmake >= 3.24
BuildRequires:  boost-devel >= 1.74
BuildRequires:  cli11-devel
BuildRequires:  fmt-devel >= 8.1
BuildRequires:  json-devel
BuildRequires:  spdlog-devel
BuildRequires:  tomlplusplus-devel
BuildRequires:  utf8cpp-devel
BuildRequires:  pkgconfig(libarchive)
BuildRequires:  pkgconfig(libibmad)
BuildRequires:  pkgconfig(libibumad)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libnl-route-3.0)
BuildRequires:  pkgconfig(librdmacm)
BuildRequires:  pkgconfig(nettle)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  pkgconfig(sqlite3) >= 3.26
BuildRequires:  python3
%if 0%{?rhel} == 9
BuildRequires:  gcc-toolset-13-gcc-c++
BuildRequires:  gcc-toolset-13-annobin-plugin-gcc
%else
BuildRequires:  gcc-c++ >= 12
%endif
%endif

%description
weftd is a subnet manager that verifies its routes before it writes them.
weft lists, maps, diagnoses and measures a fabric.

Installing it does not start the subnet manager.

%if %{defined prebuilt}
%install
mkdir -p %{buildroot}
cp -r %{prebuilt}/usr %{buildroot}
%else
%prep
%autosetup

%build
%if 0%{?rhel} == 9
. /opt/rh/gcc-toolset-13/enable
%endif
%cmake -DWEFT_TESTS=OFF -DCMAKE_INSTALL_SBINDIR=%{_sbindir}
%cmake_build

%install
%cmake_install
install -m 644 LICENSE %{buildroot}%{_datadir}/doc/weft
%endif
install -d %{buildroot}%{_sysconfdir}/weft/conf.d

# The administrator chooses which hosts run an SM, and when: nothing is enabled or restarted.
%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl disable --now weftd || true; fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

%files
%doc %{_datadir}/doc/weft
%if %{defined prebuilt}
%{_prefix}/lib/weft
%endif
%dir %{_sysconfdir}/weft
%dir %{_sysconfdir}/weft/conf.d
%{_bindir}/weft
%{_sbindir}/weftd
%{_prefix}/libexec/weft
%{_prefix}/lib/modules-load.d/weft.conf
%{_prefix}/lib/systemd/system/weftd.service
%{_prefix}/lib/systemd/system-preset/90-weft.preset
%{_datadir}/weft
%{_datadir}/bash-completion/completions/weft*
%{_datadir}/zsh/site-functions/_weft*
%{_mandir}/man1/weft*.1*
%{_mandir}/man8/weftd.8*
